/* `--set KEY=VALUE`. Fixes and tuning go the same way, so what they prove is what the user gets. */
#ifndef SS_JOB_OVERRIDE_H
#define SS_JOB_OVERRIDE_H

#include "common/job/read.h"

typedef struct ss_override {
    const char *key;   /* dotted; list entries count from 1 */
    const char *value; /* YAML; null deletes */
} ss_override;
typedef SS_VEC(ss_override) ss_overrides;

/* Split the argument of `--set`. */
ss_status ss_override_parse(ss_arena *arena, const char *argument, ss_override *override_out,
                            ss_error *err);

/* ss_job_read() on a copy of `scenario` with the overrides applied in order. */
ss_status ss_job_read_with(ss_arena *arena, const ss_node *scenario, const char *path,
                           const ss_overrides *overrides, ss_job **job_out, ss_error *err);

/* A cluster without a job: `cluster`, which may be NULL, after the overrides, of which any that is
 * not of `cluster` is refused. Relative paths start from the file `path`, which need not exist. */
ss_status ss_cluster_read(ss_arena *arena, const ss_node *cluster, const char *path,
                          const ss_overrides *overrides, ss_cluster *cluster_out,
                          ss_strings *assumptions_out, ss_error *err);

#endif
