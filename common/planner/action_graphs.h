/* What each action's forward runs. */
#ifndef SS_PLANNER_ACTION_GRAPHS_H
#define SS_PLANNER_ACTION_GRAPHS_H

#include "common/planner/autograd/subgraph.h"

typedef struct ss_action_graphs {
    const ss_subgraph *usual;
    const ss_subgraph *skipping; /* on the ranks that skip modules */
    int32_t module;              /* of a `call` */
} ss_action_graphs;

/* One for each action. `whole` is the model's whole graph. SS_EINPUT if an action or the wrap
 * policy names a module that the model lacks. */
ss_status ss_find_action_graphs(ss_arena *arena, const ss_job *job, const ss_model *model,
                                const ss_subgraph *whole, const ss_action_graphs **graphs_out,
                                ss_error *err);

#endif
