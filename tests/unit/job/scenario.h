/* Reading a job from a test's text. */
#ifndef SS_TESTS_JOB_SCENARIO_H
#define SS_TESTS_JOB_SCENARIO_H

#include "common/job/override.h"
#include "tests/unit/harness.h"

/* One line each, so that what a test adds to both starts on line 3. */
#define MODEL "model: {config: {model_type: llama}}\n"
#define CLUSTER "cluster: {gpu: H100, nodes: 2, gpus_per_node: 4}\n"
#define BASE MODEL CLUSTER

/* `settings` holds arguments of --set, one a line, or is NULL. */
ss_status try_job(const char *path, const char *text, const char *settings, ss_job **job_out,
                  ss_error *err);

/* As "job.yaml"; the test fails if it is refused. */
const ss_job *read_job(const char *text, const char *settings);

/* The test fails unless the job is refused at `place` with a message that holds `fragment`. */
void expect_refusal(const char *text, const char *settings, const char *place,
                    const char *fragment);

const char *assumed_by(const ss_job *job); /* a sentence a line */
const char *ranks_of(const ss_ranks *ranks);

#endif
