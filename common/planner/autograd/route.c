#include "common/planner/autograd/route.h"

#include "common/base/indices.h"
#include "common/base/text.h"

typedef SS_VEC(ss_step) step_list;

static int32_t *match_exits(ss_arena *arena, const ss_step *steps, size_t count)
{
    int32_t *exit_of = ss_no_indices(arena, count);
    ss_indices open = {0};
    for (int32_t i = 0; i < (int32_t)count; i++) {
        if (steps[i].kind == SS_STEP_ENTER)
            SS_PUSH(arena, open, i);
        else if (steps[i].kind == SS_STEP_EXIT && open.count)
            exit_of[open.at[--open.count]] = i;
    }
    return exit_of;
}

/* Follow gradients from the result back to the weights. They do not pass through integers. */
static void trace_back(const ss_model *model, ss_route *route)
{
    const ss_step *last = &route->steps[route->count - 1];
    if (last->input_count)
        route->feeds_result[last->inputs[0]] = true;
    for (int32_t index = route->count; index-- > 0;) {
        const ss_step *step = &route->steps[index];
        if (step->kind != SS_STEP_OP || !route->feeds_result[step->output])
            continue;
        for (int i = 0; i < step->input_count; i++)
            route->feeds_result[step->inputs[i]] =
                ss_dtype_is_real(model->graph.values.at[step->inputs[i]].dtype);
        for (int i = 0; i < step->weight_count; i++)
            route->reaches_name[step->weights[i]] = true;
    }
}

static const ss_route *analyse(ss_arena *arena, const ss_model *model, const ss_step *steps,
                               size_t count)
{
    SS_INVARIANT(count); /* the root is never skipped */
    ss_route *route = SS_NEW(arena, ss_route, 1);
    route->steps = steps;
    route->count = (int32_t)count;
    route->last_use = ss_no_indices(arena, model->graph.values.count);
    route->feeds_result = SS_NEW(arena, bool, model->graph.values.count);
    route->reaches_name = SS_NEW(arena, bool, model->parameters.count);
    for (int32_t i = 0; i < route->count; i++) {
        const ss_step *step = &steps[i];
        for (int input = 0; input < step->input_count; input++)
            route->last_use[step->inputs[input]] = i;
        if (step->kind == SS_STEP_OP)
            route->last_use[step->output] = i;
        if (step->kind == SS_STEP_OP && step->extra != SS_NONE)
            route->last_use[step->extra] = i;
    }
    trace_back(model, route);
    return route;
}

/* An operator that makes `output` from `input`, or from nothing if that is SS_NONE. */
static ss_step stand_in(int32_t module, int32_t input, int32_t output)
{
    return (ss_step){.kind = SS_STEP_OP,
                     .module = module,
                     .name = "aten.clone.default",
                     .input_count = input != SS_NONE,
                     .inputs = {input},
                     .output = output,
                     .extra = SS_NONE};
}

bool ss_step_names(const ss_step *step, int count, int32_t value)
{
    for (int input = 0; input < count; input++)
        if (step->inputs[input] == value)
            return true;
    return false;
}

static void bypass(ss_arena *arena, step_list *steps, const ss_step *entry, const ss_step *exit)
{
    int32_t source = entry->input_count ? entry->inputs[0] : SS_NONE;
    for (int i = 0; i < exit->input_count; i++) {
        int32_t result = exit->inputs[i];
        if (!ss_step_names(entry, entry->input_count, result) && !ss_step_names(exit, i, result))
            SS_PUSH(arena, *steps, stand_in(entry->module, source, result));
    }
}

const ss_route *ss_route_skipping(ss_arena *arena, const ss_model *model, const ss_strings *globs)
{
    const ss_graph *graph = &model->graph;
    if (!globs || !globs->count)
        return analyse(arena, model, graph->steps.at, graph->steps.count);

    bool *skipped = SS_NEW(arena, bool, model->modules.count);
    for (size_t m = 1; m < model->modules.count; m++)
        skipped[m] = skipped[model->modules.at[m].parent] ||
                     ss_any_glob_matches(globs, model->modules.at[m].name);
    const int32_t *exit_of = match_exits(arena, graph->steps.at, graph->steps.count);
    step_list steps = {0};
    for (int32_t i = 0; i < (int32_t)graph->steps.count; i++) {
        const ss_step *step = &graph->steps.at[i];
        if (step->kind == SS_STEP_ENTER && skipped[step->module]) {
            i = exit_of[i];
            bypass(arena, &steps, step, &graph->steps.at[i]);
        } else {
            SS_PUSH(arena, steps, *step);
        }
    }
    return analyse(arena, model, steps.at, steps.count);
}

static bool is_call_of(const ss_model *model, const ss_step *step, int32_t module)
{
    return step->kind == SS_STEP_ENTER &&
           (step->module == module || model->modules.at[step->module].alias_of == module);
}

const ss_route *ss_route_through(ss_arena *arena, const ss_model *model, int32_t module)
{
    const ss_graph *graph = &model->graph;
    size_t first = 0;
    while (first < graph->steps.count && !is_call_of(model, &graph->steps.at[first], module))
        first++;
    if (first == graph->steps.count)
        return NULL;

    const ss_step *entry = &graph->steps.at[first];
    step_list steps = {0};
    for (int i = 0; i < entry->input_count; i++)
        if (!ss_step_names(entry, i, entry->inputs[i]))
            SS_PUSH(arena, steps, stand_in(module, SS_NONE, entry->inputs[i]));
    size_t last = (size_t)match_exits(arena, graph->steps.at, graph->steps.count)[first];
    for (size_t i = first; i <= last; i++)
        SS_PUSH(arena, steps, graph->steps.at[i]);
    return analyse(arena, model, steps.at, steps.count);
}
