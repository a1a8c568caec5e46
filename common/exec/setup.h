/* Making an executor's state, and settling how its job ended. */
#ifndef SS_EXEC_SETUP_H
#define SS_EXEC_SETUP_H

#include "common/exec/executor.h"

/* Each leaves the ranks' memory to be opened. Free `scratch` once the outcome is made. */
ss_executor *ss_executor_for_prediction(ss_arena *arena, const ss_plan *plan,
                                        const ss_predict_options *options, bool is_live,
                                        ss_error *err);
ss_executor *ss_executor_for_run(ss_arena *arena, const ss_plan *plan,
                                 const ss_backend_ops *backend, const ss_run_options *options,
                                 ss_error *err);

void ss_executor_open_ranks(ss_executor *x);

/* Nothing can move any more: see whether calls were left waiting, and whether that is a hang. */
void ss_executor_settle_calls(ss_executor *x);

#endif
