/* What the unit tests and the fuzzer of printed models share. */
#ifndef SS_TESTS_PRINTED_SUPPORT_H
#define SS_TESTS_PRINTED_SUPPORT_H

#include "common/base/document.h"
#include "common/base/size.h"
#include "common/base/text.h"
#include "common/job/read.h"
#include "common/model/build.h"

#define PRINTED_TOKENS 6 /* batch x seq_len */

static inline uint64_t numel_of(const ss_model *model, int32_t value)
{
    SS_INVARIANT(value >= 0 && (size_t)value < model->graph.values.count);
    return model->graph.values.at[value].numel;
}

static inline void check_gemm(const ss_model *model, const ss_graph_node *node)
{
    const ss_gemm *gemm = &node->gemm;
    uint64_t matrix = node->weight_count ? model->parameters.at[node->weights[0]].numel
                                         : numel_of(model, node->inputs[1]);
    SS_INVARIANT(numel_of(model, node->inputs[0]) >= ss_mul(gemm->m, gemm->k));
    SS_INVARIANT(matrix >= ss_mul(gemm->k, gemm->n));
    SS_INVARIANT(numel_of(model, node->output) >= ss_mul(gemm->m, gemm->n));
}

/* Each module but the containers is entered once, in tree order, and left in turn. */
static inline void check_calls(ss_arena *arena, const ss_model *model)
{
    ss_indices running = {0};
    size_t next = 0;
    SS_EACH (node, model->graph.nodes) {
        if (node->kind == SS_GRAPH_ENTER) {
            while (model->modules.at[next].is_container)
                next++;
            SS_INVARIANT((size_t)node->module == next);
            SS_PUSH(arena, running, node->module);
            next++;
        } else if (node->kind == SS_GRAPH_EXIT) {
            SS_INVARIANT(running.count && running.at[running.count - 1] == node->module);
            running.count--;
        }
    }
    SS_INVARIANT(running.count == 0);
    for (; next < model->modules.count; next++)
        SS_INVARIANT(model->modules.at[next].is_container);
}

/* Backward from the scalar loss reaches every parameter. */
static inline void check_gradients(ss_arena *arena, const ss_model *model)
{
    const ss_graph *graph = &model->graph;
    bool *feeds_loss = SS_NEW(arena, bool, graph->values.count);
    bool *reached = SS_NEW(arena, bool, model->parameters.count);
    const ss_graph_node *last = &graph->nodes.at[graph->nodes.count - 1];
    SS_INVARIANT(last->kind == SS_GRAPH_EXIT && numel_of(model, last->inputs[0]) == 1);
    feeds_loss[last->inputs[0]] = true;
    for (size_t index = graph->nodes.count; index-- > 0;) {
        const ss_graph_node *node = &graph->nodes.at[index];
        if (node->kind != SS_GRAPH_OP || !feeds_loss[node->output])
            continue;
        for (size_t i = 0; i < node->input_count; i++)
            feeds_loss[node->inputs[i]] = true;
        for (size_t i = 0; i < node->weight_count; i++)
            reached[node->weights[i]] = true;
        if (node->work == SS_WORK_GEMM)
            check_gemm(model, node);
    }
    for (size_t i = 0; i < model->parameters.count; i++)
        SS_INVARIANT(reached[i]);
}

/* Build `text` as the file "tree.txt". `settings` is YAML that follows the entries of `model`. A
 * model whose graph is no sound chain is a panic. */
static inline ss_status build_printed(ss_arena *arena, const char *text, const char *settings,
                                      ss_model **model_out, ss_error *err)
{
    /* The text goes in after the job is read, so that it needs no file and no quoting. */
    const char *yaml = ss_format(arena,

                                 "cluster: {gpu: H100, nodes: 1, gpus_per_node: 2}\n"
                                 "train: {batch: 2, seq_len: 3}\n"
                                 "model:\n  tree: Net()\n%s\n",
                                 settings);
    ss_node *scenario = NULL;
    ss_job *job = NULL;
    SS_TRY(ss_parse_yaml(arena, "job.yaml", yaml, &scenario, err));
    SS_TRY(ss_job_read(arena, scenario, "job.yaml", &job, err));
    ss_trained_model(job)->tree_path = "tree.txt";
    ss_trained_model(job)->tree_text = text;
    SS_TRY(ss_model_build(arena, job, model_out, err));
    if (!ss_trained_model(job)->lora.r)
        check_calls(arena, *model_out);
    check_gradients(arena, *model_out);
    return SS_OK;
}

/* build_printed() of a text that must be accepted. */
static inline const ss_model *printed_model(ss_arena *arena, const char *text, const char *settings)
{
    ss_model *model = NULL;
    ss_error err;
    if (build_printed(arena, text, settings, &model, &err) != SS_OK)
        ss_panic("%s", err.message);
    return model;
}

#endif
