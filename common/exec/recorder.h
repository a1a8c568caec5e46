/* Watching the executor, to make recordings. */
#ifndef SS_EXEC_RECORDER_H
#define SS_EXEC_RECORDER_H

#include "common/exec/execute.h"
#include "common/exec/recording.h"

/* Predict the plan, and record `ranks`: the first with its memory. `options` may be NULL. */
ss_status ss_record_prediction(ss_arena *arena, const ss_plan *plan,
                               const ss_predict_options *options, const ss_indices *ranks,
                               ss_recordings *recordings_out, ss_error *err);

/* The `spans` of a run in which each process plays one rank. */
ss_span_sink ss_recorder_for_run(ss_arena *arena);

/* Collective, after that run: bring the recordings of `ranks` to every process, the first with its
 * memory. */
ss_recordings ss_recorder_collect(ss_span_sink sink, const ss_peers *peers,
                                  const ss_indices *ranks);

#endif
