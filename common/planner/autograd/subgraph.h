/* The nodes that one forward pass really takes: the model's graph less the modules that the data
 * skips, or just one submodule's part of it. */
#ifndef SS_PLANNER_AUTOGRAD_SUBGRAPH_H
#define SS_PLANNER_AUTOGRAD_SUBGRAPH_H

#include "common/model/model.h"

typedef struct ss_subgraph {
    const ss_graph_node *nodes;
    int32_t count;
    int32_t *last_use;  /* by value: the last node that names it */
    bool *reaches_name; /* by parameter: the result depends on it, under this very name */
    bool *feeds_result; /* by value: the last node's first input depends on it */
} ss_subgraph;

/* The whole pass. A skipped module, and all below it, gives its input back in its output's shape.
 */
const ss_subgraph *ss_subgraph_skipping(ss_arena *arena, const ss_model *model,
                                        const ss_strings *globs);

/* A module's first call, on fresh inputs. NULL if the forward pass never calls it. */
const ss_subgraph *ss_subgraph_of_module(ss_arena *arena, const ss_model *model, int32_t module);

bool ss_is_lookup(const ss_graph_node *node); /* in an embedding table */

/* Whether `value` is among the node's first `count` inputs. */
bool ss_graph_names(const ss_graph_node *node, int count, int32_t value);

#endif
