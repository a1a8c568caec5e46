/* Playing a job's program on one rank. */
#ifndef SS_PLANNER_SCRIPT_H
#define SS_PLANNER_SCRIPT_H

#include "common/planner/action_graphs.h"
#include "common/planner/planner.h"

/* Write the process's program. `graphs` has an entry for each action. */
void ss_play_script(ss_process *process, const ss_action_graphs *graphs);

#endif
