/* From a job to its plan. */
#ifndef SS_PLANNER_BUILD_H
#define SS_PLANNER_BUILD_H

#include "common/model/build.h"
#include "common/planner/annotation.h"

/* `model` is the job's trained model; any others are built here.
 *
 * Not collective, and equal jobs give equal plans. Ranks that disagree still get one: finding the
 * hang is the executor's job. SS_EINPUT if the job names a module that the model lacks, or needs
 * more operations than the limit. */
ss_status ss_plan_build(ss_arena *arena, const ss_job *job, const ss_model *model,
                        ss_plan **plan_out, ss_error *err);

#endif
