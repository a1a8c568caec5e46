/* A plan as the bytes of its file. */
#ifndef SS_CLI_SAVE_PLAN_H
#define SS_CLI_SAVE_PLAN_H

#include "cli/command.h"
#include "common/plan/plan.h"

/* To the path of --save-plan, if there is one. On SS_ESYSTEM an earlier file is as it was. */
ss_status ss_cli_save_plan(const ss_cli *cli, const ss_plan *plan, ss_error *err);

/* Of all that the file would hold. */
uint64_t ss_plan_hash(const ss_plan *plan);

#endif
