/* Playing a job's program on one rank. */
#ifndef SS_PLANNER_SCRIPT_H
#define SS_PLANNER_SCRIPT_H

#include "common/planner/planner.h"

/* What an action's forward runs. */
typedef struct ss_action_routes {
    const ss_route *usual;
    const ss_route *skipping; /* on the ranks that skip modules */
    int32_t module;           /* of a `call` */
} ss_action_routes;

/* Write the program. `routes` has an entry for each action. */
void ss_play_script(ss_planner *p, const ss_action_routes *routes);

#endif
