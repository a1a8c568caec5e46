/* A job small enough to run thousands of times, and running it with its payload. */
#ifndef SS_TESTS_EXEC_SMALL_JOB_H
#define SS_TESTS_EXEC_SMALL_JOB_H

#include "common/payload/run.h"
#include "sim/sim.h"
#include "tests/unit/planner/planned.h"

/* A Llama of two layers under FSDP1 on four ranks, which takes two steps. No dimension divides
 * evenly. `settings` holds arguments of --set, one a line, or is NULL. */
const ss_result *small_job(const char *settings);

#define FSDP2 "parallel.api=fsdp2\n"
#define DDP "parallel.api=ddp\nparallel.bucket_cap_mb=0.002\n"
#define HYBRID "parallel.strategy=hybrid_shard\nparallel.shard_size=2\n"

ss_status try_run_on(const ss_backend_ops *backend, const ss_result *result, uint64_t payload_limit,
                     ss_outcome **ran_out, ss_error *err);

/* The test fails unless the run comes to an end, whatever its verdict. */
const ss_outcome *run_on(const ss_backend_ops *backend, const ss_result *result,
                         uint64_t payload_limit);

/* On the simulator. The test fails unless the payload passes its check. */
const ss_payload_result *verified_payload(const ss_result *result, uint64_t payload_limit);
uint64_t digest_of(const char *settings);

#endif
