/* The executor: it walks a plan, matches its collectives, and drives a backend. */
#ifndef SS_EXEC_EXECUTE_H
#define SS_EXEC_EXECUTE_H

#include "common/exec/outcome.h"

#define SS_DEFAULT_PAYLOAD_LIMIT (UINT64_C(256) << 20)

/* Run one rank of each class, with no payload. Not collective. A job that fails is SS_OK. */
ss_status ss_predict(ss_arena *arena, const ss_plan *plan, const ss_backend_ops *backend,
                     ss_span_sink spans, ss_outcome **outcome_out, ss_error *err);

typedef struct ss_run_options {
    const ss_peers *peers;
    const ss_outcome
        *predicted; /* the run stops where the clock or the host's memory stopped that */
    uint64_t payload_limit;
    const char *checkpoint_dir; /* NULL: saves and loads leave the disk alone */
    bool verifies;
    bool unchecked; /* hand calls to the backend unmatched */
    const void *backend_options;
    ss_span_sink spans;
} ss_run_options;

/* Run every rank, with the payload. Collective; the status and the payload's figures are the same
 * on all processes, and on hardware so is the rest of the outcome. */
ss_status ss_run(ss_arena *arena, const ss_plan *plan, const ss_backend_ops *backend,
                 const ss_run_options *options, ss_outcome **outcome_out, ss_error *err);

/* The bytes of one GPU that CUDA, NCCL and cuBLAS are taken to hold outside the allocator. */
uint64_t ss_outside_allocator_bytes(const ss_job *job);

#endif
