#include "common/fixes/splitting.h"

#include <string.h>

#include "common/base/json_writer.h"
#include "common/fixes/batch.h"
#include "common/fixes/wrapping.h"

static bool is_feed_forward(const ss_module *module)
{
    static const char *const marks[] = {"MLP", "ActDense", "FeedForward"};
    for (size_t i = 0; i < SS_COUNT(marks); i++)
        if (strstr(module->class_name, marks[i]))
            return true;
    return false;
}

static bool is_matrix_layer(const ss_module *module)
{
    return ss_equal(module->class_name, "Linear") || ss_equal(module->class_name, "Conv1D");
}

/* The last layer of a feed-forward module is split by rows, and those before it by columns. */
static const char *style_of(const ss_model *model, int32_t layer)
{
    const ss_module *modules = model->modules.at;
    for (int32_t later = layer + 1; later < modules[modules[layer].parent].end; later++)
        if (is_matrix_layer(&modules[later]))
            return "colwise";
    return "rowwise";
}

static void offer_feed_forward_plan(ss_advice *advice)
{
    ss_arena *arena = advice->arena;
    const ss_model *model = advice->model;
    ss_strings patterns = {0};
    ss_text plan = {.arena = arena};
    ss_json json = {.text = &plan};
    ss_json_begin_object(&json, NULL);
    for (int32_t i = 1; i < (int32_t)model->modules.count; i++) {
        const ss_module *module = &model->modules.at[i];
        if (!is_matrix_layer(module) || !is_feed_forward(&model->modules.at[module->parent]))
            continue;
        const char *pattern = ss_name_pattern(arena, module->name);
        if (!ss_strings_contain(&patterns, pattern))
            ss_json_string(&json, pattern, style_of(model, i));
        ss_strings_add_once(arena, &patterns, pattern);
    }
    ss_json_end_object(&json);
    if (!patterns.count)
        return;
    ss_offer(advice, "plan", "split only the feed-forward pair, and leave attention whole");
    ss_set(advice, "parallel.tensor.plan", "%s", ss_text_string(&plan));
}

static void offer_no_splits(ss_advice *advice)
{
    const ss_job *job = advice->job;
    ss_batching batching;
    if (!ss_find_batching(job, job->world_size, job->train.batch, &batching))
        return;
    ss_offer(advice, "no splits", "do without tensor parallelism, at %s",
             ss_describe_batching(advice->arena, batching));
    ss_set(advice, "parallel.tensor", "null");
    ss_set_batching(advice, batching);
}

void ss_advise_on_splits(ss_advice *advice, const ss_fault *fault)
{
    offer_feed_forward_plan(advice);
    offer_no_splits(advice);
    if (fault->kind == SS_FAULT_MIXED_TENSOR) {
        ss_offer(advice, "output", "have the split modules return plain tensors");
        ss_set(advice, "parallel.tensor.output", "local");
    }
}
