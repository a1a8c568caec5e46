/* Running a plan with the payload that suits it: the parameters if the planner annotated it, and
 * otherwise patterned bytes. */
#ifndef SS_PAYLOAD_RUN_H
#define SS_PAYLOAD_RUN_H

#include "common/exec/execute.h"

#define SS_DEFAULT_PAYLOAD_LIMIT (UINT64_C(256) << 20)

typedef struct ss_payload_options {
    uint64_t limit;
    const char *checkpoint_dir; /* NULL: saves and loads leave the disk alone */
    bool verifies;
} ss_payload_options;

/* As ss_run(); `options.payload` is chosen here. */
ss_status ss_run_with_payload(ss_arena *arena, const ss_plan *plan, const ss_backend_ops *backend,
                              const ss_run_options *options, const ss_payload_options *payload,
                              ss_outcome **outcome_out, ss_error *err);

#endif
