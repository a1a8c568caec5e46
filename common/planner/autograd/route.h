/* The steps that one forward pass really takes: the model's graph less the modules that the data
 * skips, or just one submodule's part of it. */
#ifndef SS_PLANNER_AUTOGRAD_ROUTE_H
#define SS_PLANNER_AUTOGRAD_ROUTE_H

#include "common/model/model.h"

typedef struct ss_route {
    const ss_step *steps;
    int32_t count;
    int32_t *last_use;  /* by value: the last step that names it */
    bool *reaches_name; /* by parameter: the result depends on it, under this very name */
    bool *feeds_result; /* by value: the last step's first input depends on it */
} ss_route;

/* The whole pass. A skipped module, and all below it, gives its input back in its output's shape.
 */
const ss_route *ss_route_skipping(ss_arena *arena, const ss_model *model, const ss_strings *globs);

/* A module's first call, on fresh inputs. NULL if the forward pass never calls it. */
const ss_route *ss_route_through(ss_arena *arena, const ss_model *model, int32_t module);

/* Whether `value` is among the step's first `count` inputs. */
bool ss_step_names(const ss_step *step, int count, int32_t value);

#endif
