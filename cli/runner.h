/* Running a job with its payload, on the backend that the options choose. */
#ifndef SS_CLI_RUNNER_H
#define SS_CLI_RUNNER_H

#include "cli/job.h"
#include "common/exec/execute.h"
#include "common/exec/measured.h"
#include "common/payload/run.h"

typedef struct ss_runner {
    const ss_backend_ops *backend;
    const char *device_name; /* of the actual GPU; NULL on the simulator */
    ss_gpu_options gpu;
    ss_run_options options;
    ss_payload_options payload;
} ss_runner;

/* SS_EINPUT if the backend cannot run the job at all. */
ss_status ss_runner_admit(const ss_runner *runner, const ss_loaded *loaded, ss_error *err);

/* Both are collective, and fail on all processes alike. */
ss_status ss_runner_open(const ss_cli *cli, ss_runner *runner, ss_error *err);
/* The result has no fixes yet. A payload that fails its check is SS_EINTERNAL. */
ss_status ss_runner_run(const ss_runner *runner, ss_arena *arena, const ss_loaded *loaded,
                        ss_result **result_out, ss_error *err);

#endif
