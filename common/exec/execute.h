/* The executor: it walks a plan, matches its calls and keeps its memory. A prediction adds a
 * simulated clock, and a run a backend. */
#ifndef SS_EXEC_EXECUTE_H
#define SS_EXEC_EXECUTE_H

#include "common/exec/backend.h"
#include "common/exec/outcome.h"
#include "common/machine/constants.h"

typedef struct ss_observer ss_observer;

/* All zeroes is the usual. */
typedef struct ss_predict_options {
    ss_span_sink spans;
    const ss_constants *constants; /* NULL: the fitted ones */
    bool walks_every_round;        /* of a loop, even once its state repeats */
    bool unlimited_memory;         /* no allocation fails, as another allocator has judged them */
} ss_predict_options;

/* Play one rank of each class. Not collective. A job that fails is SS_OK; one that is too long to
 * walk is SS_EINPUT. `options` may be NULL. */
ss_status ss_predict(ss_arena *arena, const ss_plan *plan, const ss_predict_options *options,
                     ss_outcome **outcome_out, ss_error *err);

typedef struct ss_run_options {
    const ss_peers *peers;
    /* The run stops where the clock or the host's memory stopped that. */
    const ss_outcome *predicted;
    const ss_observer *payload;
    bool unchecked; /* hand calls to the backend unmatched */
    const void *backend_options;
    ss_span_sink spans;
} ss_run_options;

/* Play every rank. Collective; the status and the payload's figures are the same on all processes,
 * and on hardware so is the rest of the outcome. */
ss_status ss_run(ss_arena *arena, const ss_plan *plan, const ss_backend_ops *backend,
                 const ss_run_options *options, ss_outcome **outcome_out, ss_error *err);

#endif
