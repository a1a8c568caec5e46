/* From a scenario to a job. */
#ifndef SS_JOB_READ_H
#define SS_JOB_READ_H

#include "common/job/job.h"

/* Read and validate a scenario. `path` need not exist. On SS_EINPUT, `err` says what to change. */
ss_status ss_job_read(ss_arena *arena, const ss_node *scenario, const char *path, ss_job **job_out,
                      ss_error *err);

#endif
