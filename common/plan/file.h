/* A plan as a file; docs/plans.md gives the format. The planner's annotation is not kept. */
#ifndef SS_PLAN_FILE_H
#define SS_PLAN_FILE_H

#include <stdio.h>

#include "common/plan/plan.h"

#define SS_PLAN_FORMAT 1U

/* Whether the file says that it is a plan, of any format. False if it cannot be read. */
bool ss_is_plan_file(const char *path);

/* The plan is checked and has its classes. SS_EINPUT names the place of what is wrong. */
ss_status ss_plan_read(ss_arena *arena, const char *path, ss_plan **plan_out, ss_error *err);

void ss_plan_write(FILE *stream, const ss_plan *plan);

#endif
