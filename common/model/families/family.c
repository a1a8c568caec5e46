#include "common/model/families/family.h"

#include "common/model/families/architectures.h"
#include "common/model/families/config.h"

#define GEMMA (SS_LLAMA_LIKE | SS_ATTENTION_BIAS_KEY | SS_GEMMA_SCALING)
#define GEMMA2 (GEMMA | SS_OUTPUT_NORMS | SS_WINDOW)
#define QWEN (SS_LLAMA_LIKE | SS_WINDOW | SS_WINDOW_SWITCH)
#define GPT_KEYS                                                                                   \
    {                                                                                              \
        "n_embd", "n_inner", "n_layer", "n_head", NULL, "n_positions", "activation_function"       \
    }

/* Defaults: vocabulary, width, MLP width, layers, heads, key-value heads, head size, positions and
 * sliding window. */
/* clang-format off */
static const ss_family families[] = {
    {"llama", "Llama", ss_build_llama, {32000, 4096, 11008, 32, 32, 0, 0, 2048, 0}, "silu",
     .traits = SS_LLAMA_LIKE | SS_ATTENTION_BIAS_KEY | SS_MLP_BIAS_KEY | SS_SHARED_ROTARY},
    {"mistral", "Mistral", ss_build_llama, {32000, 4096, 14336, 32, 32, 8, 0, 131072, 4096}, "silu",
     .traits = SS_LLAMA_LIKE | SS_WINDOW},
    {"mixtral", "Mixtral", ss_build_llama, {32000, 4096, 14336, 32, 32, 8, 0, 131072, 0}, "silu",
     .traits = SS_LLAMA_LIKE | SS_WINDOW | SS_EXPERTS | SS_ROTARY_TABLES},
    {"qwen2", "Qwen2", ss_build_llama, {151936, 4096, 22016, 32, 32, 32, 0, 32768, 4096}, "silu",
     .traits = QWEN | SS_QKV_BIAS | SS_ROTARY_TABLES},
    {"qwen3", "Qwen3", ss_build_llama, {151936, 4096, 22016, 32, 32, 32, 128, 32768, 4096}, "silu",
     .traits = QWEN | SS_ATTENTION_BIAS_KEY | SS_HEAD_NORMS},
    {"gemma", "Gemma", ss_build_llama, {256000, 3072, 24576, 28, 16, 16, 256, 8192, 0},
     "gelu_pytorch_tanh", .traits = GEMMA, .tied = true},
    {"gemma2", "Gemma2", ss_build_llama, {256000, 2304, 9216, 26, 8, 4, 256, 8192, 4096},
     "gelu_pytorch_tanh", .traits = GEMMA2, .tied = true, .keys.activation = "hidden_activation",
     .logit_cap = 30, .score_cap = 50},
    {"gemma3_text", "Gemma3", ss_build_llama, {262208, 2304, 9216, 26, 8, 4, 256, 131072, 4096},
     "gelu_pytorch_tanh", .traits = GEMMA2 | SS_HEAD_NORMS | SS_LOCAL_ROTARY, .tied = true,
     .keys.activation = "hidden_activation", .model_prefix = "Gemma3Text"},
    {"phi3", "Phi3", ss_build_llama, {32064, 3072, 8192, 32, 32, 0, 0, 4096, 0}, "silu",
     .traits = SS_LLAMA_LIKE | SS_WINDOW | SS_FUSED_LINEARS},
    {"gpt2", "GPT2", ss_build_gpt2, {50257, 768, 0, 12, 12, 0, 0, 1024, 0}, "gelu_new",
     .tied = true, .keys = GPT_KEYS, .head_suffix = "LMHeadModel"},
    {"gptj", "GPTJ", ss_build_gptj, {50400, 4096, 0, 28, 16, 0, 0, 2048, 0}, "gelu_new",
     .keys = GPT_KEYS},
    {"gpt_neox", "GPTNeoX", ss_build_neox, {50432, 6144, 24576, 44, 64, 0, 0, 2048, 0}, "gelu",
     .traits = SS_ROTARY_TABLES},
    {"opt", "OPT", ss_build_opt, {50272, 768, 3072, 12, 12, 0, 0, 2048, 0}, "relu",
     .tied = true, .keys = {.inner = "ffn_dim", .activation = "activation_function"}},
    {"t5", "T5", ss_build_t5, {32128, 512, 2048, 6, 8, 0, 64, 0, 0}, "relu",
     .tied = true, .keys = {"d_model", "d_ff", "num_layers", "num_heads", "d_kv", NULL, NULL},
     .head_suffix = "ForConditionalGeneration"},
    {"bert", "Bert", ss_build_bert, {30522, 768, 3072, 12, 12, 0, 0, 512, 0}, "gelu",
     .tied = true, .head_suffix = "ForMaskedLM"},
    {"vit", "ViT", ss_build_vit, {0, 768, 3072, 12, 12, 0, 0, 0, 0}, "gelu",
     .head_suffix = "ForImageClassification"},
};
/* clang-format on */

static ss_status refuse_unknown_layouts(const ss_node *config, ss_error *err)
{
    static const char *const refusals[][2] = {
        {"quantization_config", "packed weights are not modelled; remove it to simulate the "
                                "unquantised model"},
        {"auto_map", "the layout of custom model code cannot be known; pass the text of "
                     "print(model) as model.tree, or remove it if transformers' own class is used"},
        {"vision_config", "nested models are not modelled; pass the text of print(model) as "
                          "model.tree"},
        {"text_config", "nested models are not modelled; pass the text of print(model) as "
                        "model.tree, or this inner config alone"},
    };
    for (size_t i = 0; i < SS_COUNT(refusals); i++) {
        const ss_node *node = ss_node_get(config, refusals[i][0]);
        if (node)
            return ss_fail_at(err, node->key_at, "the config has %s: %s", refusals[i][0],
                              refusals[i][1]);
    }
    return SS_OK;
}

static ss_status choose_family(ss_net *net, ss_error *err)
{
    const ss_node *node = ss_node_get(net->config, "model_type");
    const char *type = NULL;
    SS_TRY(ss_node_string(node, &type, err));
    ss_strings known = {0};
    for (size_t i = 0; i < SS_COUNT(families); i++) {
        if (ss_node_spells(node, families[i].model_type)) {
            net->family = &families[i];
            return SS_OK;
        }
        SS_PUSH(net->builder->arena, known, families[i].model_type);
    }
    const char *list = ss_join(net->builder->arena, &known, ", ");
    if (!node)
        ss_fail_at(err, net->config->at, "the model's config has no model_type; give one of %s",
                   list);
    else
        ss_fail_at(err, node->at,
                   "model_type '%s' is not modelled; pass the text of print(model) "
                   "instead (model.tree, or --model tree.txt), or use one of %s",
                   type, list);
    return SS_EINPUT;
}

static ss_status choose_head(ss_net *net, ss_error *err)
{
    const ss_family *family = net->family;
    ss_arena *arena = net->builder->arena;
    const char *model_prefix = family->model_prefix ? family->model_prefix : family->prefix;
    const char *classes[] = {
        [SS_HEAD_DEFAULT] = ss_format(arena, "%s%s", family->prefix,
                                      family->head_suffix ? family->head_suffix : "ForCausalLM"),
        [SS_HEAD_NONE] = ss_format(arena, "%sModel", model_prefix),
        [SS_HEAD_CLASSIFIER] = ss_format(arena, "%sForSequenceClassification", model_prefix),
    };
    ss_strings choices = {.at = classes, .count = family->defaults.vocab ? 3 : 2};
    net->model_class = classes[SS_HEAD_NONE];
    net->class_name = classes[SS_HEAD_DEFAULT];

    const ss_node *list = ss_node_get(net->config, "architectures");
    if (list && list->kind != SS_NODE_LIST)
        return ss_fail_at(err, list->at, "architectures must be a list, such as [%s]",
                          net->class_name);
    if (!list || list->items.count == 0) {
        ss_assume(net->builder, "The config names no architecture, so the model is %s.",
                  net->class_name);
        return SS_OK;
    }
    const char *wanted = "";
    SS_TRY(ss_node_string(list->items.at[0], &wanted, err));
    /* The first published T5 configs name a class that has since been renamed. */
    if (family->build == ss_build_t5 && ss_node_spells(list->items.at[0], "T5WithLMHeadModel"))
        return SS_OK;
    for (size_t head = 0; head < choices.count; head++) {
        if (ss_node_spells(list->items.at[0], classes[head])) {
            net->head = (ss_head)head;
            net->class_name = classes[head];
            return SS_OK;
        }
    }
    return ss_fail_at(err, list->items.at[0]->at,
                      "the architecture '%s' is not modelled; use one of %s, or pass the text of "
                      "print(model) as model.tree",
                      wanted, ss_join(arena, &choices, ", "));
}

ss_status ss_family_build(ss_builder *builder, ss_error *err)
{
    const ss_job *job = builder->job;
    ss_net net = {.builder = builder,
                  .config = builder->model->spec->config,
                  .batch = job->train.batch,
                  .length = job->train.seq_len};
    if (net.config->kind != SS_NODE_MAP)
        return ss_fail_at(err, net.config->at, "a model's config must be a map with a model_type");
    SS_TRY(refuse_unknown_layouts(net.config, err));
    SS_TRY(choose_family(&net, err));
    SS_TRY(choose_head(&net, err));
    ss_config_read_sizes(&net);
    SS_TRY(ss_builder_status(builder, err));
    if (net.family->defaults.vocab)
        ss_assume(
            builder,
            "Batches are full, with no padding mask, and the model keeps no key-value cache.");
    SS_TRY(net.family->build(&net, err));
    builder->model->length = net.length;
    return SS_OK;
}
