#include "common/planner/autograd/subgraph.h"

#include "common/base/indices.h"
#include "common/base/text.h"

typedef SS_VEC(ss_graph_node) node_list;

static int32_t *match_exits(ss_arena *arena, const ss_graph_node *nodes, size_t count)
{
    int32_t *exit_of = ss_no_indices(arena, count);
    ss_indices open = {0};
    for (int32_t i = 0; i < (int32_t)count; i++) {
        if (nodes[i].kind == SS_GRAPH_ENTER)
            SS_PUSH(arena, open, i);
        else if (nodes[i].kind == SS_GRAPH_EXIT && open.count)
            exit_of[open.at[--open.count]] = i;
    }
    return exit_of;
}

/* Follow gradients from the result back to the weights. They do not pass through integers. */
static void trace_back(const ss_model *model, ss_subgraph *subgraph)
{
    const ss_graph_node *last = &subgraph->nodes[subgraph->count - 1];
    if (last->input_count)
        subgraph->feeds_result[last->inputs[0]] = true;
    for (int32_t index = subgraph->count; index-- > 0;) {
        const ss_graph_node *node = &subgraph->nodes[index];
        if (node->kind != SS_GRAPH_OP || !subgraph->feeds_result[node->output])
            continue;
        for (int i = 0; i < node->input_count; i++)
            subgraph->feeds_result[node->inputs[i]] =
                ss_dtype_is_real(model->graph.values.at[node->inputs[i]].dtype);
        for (int i = 0; i < node->weight_count; i++)
            subgraph->reaches_name[node->weights[i]] = true;
    }
}

static const ss_subgraph *analyse(ss_arena *arena, const ss_model *model,
                                  const ss_graph_node *nodes, size_t count)
{
    SS_INVARIANT(count); /* the root is never skipped */
    ss_subgraph *subgraph = SS_NEW(arena, ss_subgraph, 1);
    subgraph->nodes = nodes;
    subgraph->count = (int32_t)count;
    subgraph->last_use = ss_no_indices(arena, model->graph.values.count);
    subgraph->feeds_result = SS_NEW(arena, bool, model->graph.values.count);
    subgraph->reaches_name = SS_NEW(arena, bool, model->parameters.count);
    for (int32_t i = 0; i < subgraph->count; i++) {
        const ss_graph_node *node = &nodes[i];
        for (int input = 0; input < node->input_count; input++)
            subgraph->last_use[node->inputs[input]] = i;
        if (node->kind == SS_GRAPH_OP)
            subgraph->last_use[node->output] = i;
        if (node->kind == SS_GRAPH_OP && node->extra != SS_NONE)
            subgraph->last_use[node->extra] = i;
    }
    trace_back(model, subgraph);
    return subgraph;
}

/* An operator that makes `output` from `input`, or from nothing if that is SS_NONE. */
static ss_graph_node stand_in(int32_t module, int32_t input, int32_t output)
{
    return (ss_graph_node){.kind = SS_GRAPH_OP,
                           .module = module,
                           .name = "aten.clone.default",
                           .input_count = input != SS_NONE,
                           .inputs = {input},
                           .output = output,
                           .extra = SS_NONE};
}

bool ss_is_lookup(const ss_graph_node *node)
{
    return node->kind == SS_GRAPH_OP && ss_starts_with(node->name, "aten.embedding");
}

bool ss_graph_names(const ss_graph_node *node, int count, int32_t value)
{
    for (int input = 0; input < count; input++)
        if (node->inputs[input] == value)
            return true;
    return false;
}

static void bypass(ss_arena *arena, node_list *nodes, const ss_graph_node *entry,
                   const ss_graph_node *exit)
{
    int32_t source = entry->input_count ? entry->inputs[0] : SS_NONE;
    for (int i = 0; i < exit->input_count; i++) {
        int32_t result = exit->inputs[i];
        if (!ss_graph_names(entry, entry->input_count, result) && !ss_graph_names(exit, i, result))
            SS_PUSH(arena, *nodes, stand_in(entry->module, source, result));
    }
}

const ss_subgraph *ss_subgraph_skipping(ss_arena *arena, const ss_model *model,
                                        const ss_strings *globs)
{
    const ss_graph *graph = &model->graph;
    if (!globs || !globs->count)
        return analyse(arena, model, graph->nodes.at, graph->nodes.count);

    bool *skipped = SS_NEW(arena, bool, model->modules.count);
    for (size_t m = 1; m < model->modules.count; m++)
        skipped[m] = skipped[model->modules.at[m].parent] ||
                     ss_any_glob_matches(globs, model->modules.at[m].name);
    const int32_t *exit_of = match_exits(arena, graph->nodes.at, graph->nodes.count);
    node_list nodes = {0};
    for (int32_t i = 0; i < (int32_t)graph->nodes.count; i++) {
        const ss_graph_node *node = &graph->nodes.at[i];
        if (node->kind == SS_GRAPH_ENTER && skipped[node->module]) {
            i = exit_of[i];
            bypass(arena, &nodes, node, &graph->nodes.at[i]);
        } else {
            SS_PUSH(arena, nodes, *node);
        }
    }
    return analyse(arena, model, nodes.at, nodes.count);
}

static bool is_call_of(const ss_model *model, const ss_graph_node *node, int32_t module)
{
    return node->kind == SS_GRAPH_ENTER &&
           (node->module == module || model->modules.at[node->module].alias_of == module);
}

const ss_subgraph *ss_subgraph_of_module(ss_arena *arena, const ss_model *model, int32_t module)
{
    const ss_graph *graph = &model->graph;
    size_t first = 0;
    while (first < graph->nodes.count && !is_call_of(model, &graph->nodes.at[first], module))
        first++;
    if (first == graph->nodes.count)
        return NULL;

    const ss_graph_node *entry = &graph->nodes.at[first];
    node_list nodes = {0};
    for (int i = 0; i < entry->input_count; i++)
        if (!ss_graph_names(entry, i, entry->inputs[i]))
            SS_PUSH(arena, nodes, stand_in(module, SS_NONE, entry->inputs[i]));
    size_t last = (size_t)match_exits(arena, graph->nodes.at, graph->nodes.count)[first];
    for (size_t i = first; i <= last; i++)
        SS_PUSH(arena, nodes, graph->nodes.at[i]);
    return analyse(arena, model, nodes.at, nodes.count);
}
