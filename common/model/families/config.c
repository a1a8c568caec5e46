#include "common/model/families/config.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/size.h"

#define MAX_SIZE (UINT64_C(1) << 31)

static const ss_node *find_entry(const ss_net *net, const char *key)
{
    SS_EACH (entry, net->config->items)
        if (ss_equal((*entry)->key, key))
            return *entry;
    return NULL;
}

bool ss_config_is_null(const ss_net *net, const char *key)
{
    const ss_node *entry = find_entry(net, key);
    return entry && entry->kind == SS_NODE_NULL;
}

ss_position ss_config_position(const ss_net *net, const char *key)
{
    const ss_node *entry = find_entry(net, key);
    return entry ? entry->at : net->config->at;
}

static void keep_failure(ss_net *net, ss_status status, const ss_error *err)
{
    if (status != SS_OK && net->builder->status == SS_OK) {
        net->builder->status = status;
        net->builder->error = *err;
    }
}

/* A key's value, or NULL after noting that `fallback` is taken for it. */
static const ss_node *look_up(ss_net *net, const char *key, const char *fallback)
{
    ss_arena *arena = net->builder->arena;
    if (!find_entry(net, key))
        ss_strings_add_once(arena, &net->defaulted, ss_format(arena, "%s %s", key, fallback));
    return ss_node_get(net->config, key);
}

static uint64_t read_count(ss_net *net, const char *key, uint64_t fallback, uint64_t max)
{
    const ss_node *node = look_up(net, key, ss_format(net->builder->arena, "%" PRIu64, fallback));
    ss_error err;
    keep_failure(net, ss_node_count(node, 1, max, &fallback, &err), &err);
    return fallback;
}

uint64_t ss_config_size(ss_net *net, const char *key, uint64_t fallback)
{
    return read_count(net, key, fallback, MAX_SIZE);
}

uint64_t ss_config_layers(ss_net *net, const char *key, uint64_t fallback)
{
    return read_count(net, key, fallback, SS_MAX_LAYERS);
}

bool ss_config_flag(ss_net *net, const char *key, bool fallback)
{
    const ss_node *node = look_up(net, key, fallback ? "true" : "false");
    ss_error err;
    keep_failure(net, ss_node_bool(node, &fallback, &err), &err);
    return fallback;
}

static double read_real(ss_net *net, const char *key, double fallback, double max)
{
    const ss_node *node = look_up(net, key, ss_format(net->builder->arena, "%g", fallback));
    ss_error err;
    keep_failure(net, ss_node_real(node, 0, max, &fallback, &err), &err);
    return fallback;
}

double ss_config_rate(ss_net *net, const char *key, double fallback)
{
    return read_real(net, key, fallback, 1);
}

double ss_config_real(ss_net *net, const char *key, double fallback)
{
    return ss_config_is_null(net, key) ? 0 : read_real(net, key, fallback, 1e30);
}

const char *ss_config_word(ss_net *net, const char *key, const char *fallback)
{
    const ss_node *node = look_up(net, key, fallback);
    ss_error err;
    keep_failure(net, ss_node_string(node, &fallback, &err), &err);
    return ss_lower_case(net->builder->arena, fallback, strlen(fallback));
}

/* transformers takes the usual name of a size as an alias of the family's own, and prefers it. */
static const char *spelling(const ss_net *net, const char *own, const char *usual)
{
    return own && !ss_node_get(net->config, usual) ? own : usual;
}

static void read_heads(ss_net *net)
{
    const ss_family *family = net->family;
    ss_sizes *size = &net->size;
    const char *heads_key = spelling(net, family->keys.heads, "num_attention_heads");
    size->heads = ss_config_size(net, heads_key, family->defaults.heads);
    size->kv_heads = size->heads;

    bool is_llama_like = family->traits & SS_LLAMA_LIKE;
    if (is_llama_like && !ss_config_is_null(net, "num_key_value_heads"))
        size->kv_heads =
            ss_config_size(net, "num_key_value_heads",
                           family->defaults.kv_heads ? family->defaults.kv_heads : size->heads);
    if (size->heads % size->kv_heads != 0)
        ss_builder_fail(net->builder, ss_config_position(net, "num_key_value_heads"),
                        "%" PRIu64 " attention heads cannot share %" PRIu64 " key-value heads; set "
                        "num_key_value_heads to a divisor of %s",
                        size->heads, size->kv_heads, heads_key);

    const char *dim_key = spelling(net, family->keys.head_dim, "head_dim");
    size->head_dim = size->width / size->heads;
    if (family->defaults.head_dim || (is_llama_like && ss_node_get(net->config, dim_key)))
        size->head_dim = ss_config_size(net, dim_key, ss_max(family->defaults.head_dim, 1));
    else if (size->width % size->heads != 0)
        ss_builder_fail(net->builder, ss_config_position(net, heads_key),
                        "a width of %" PRIu64 " cannot be split into %" PRIu64
                        " heads; set %s to a "
                        "divisor of it",
                        size->width, size->heads, heads_key);
}

void ss_config_read_sizes(ss_net *net)
{
    const ss_spellings *keys = &net->family->keys;
    const ss_sizes *defaults = &net->family->defaults;
    ss_sizes *size = &net->size;
    if (defaults->vocab) {
        size->vocab = ss_config_size(net, "vocab_size", defaults->vocab);
        net->tied = ss_config_flag(net, "tie_word_embeddings", net->family->tied);
    }
    size->width = ss_config_size(net, spelling(net, keys->width, "hidden_size"), defaults->width);
    size->inner = ss_config_size(net, keys->inner ? keys->inner : "intermediate_size",
                                 defaults->inner ? defaults->inner : 4 * size->width);
    size->layers =
        ss_config_layers(net, spelling(net, keys->layers, "num_hidden_layers"), defaults->layers);
    read_heads(net);
    if (defaults->positions)
        size->positions = ss_config_size(
            net, spelling(net, keys->positions, "max_position_embeddings"), defaults->positions);
    ss_config_refuse(net, "add_cross_attention");
    ss_config_refuse(net, "pruned_heads");
}

void ss_config_read_labels(ss_net *net)
{
    const ss_node *names = ss_node_get(net->config, "id2label");
    if (names && names->items.count > 0 && !ss_node_get(net->config, "num_labels"))
        net->labels = names->items.count;
    else
        net->labels = ss_config_size(net, "num_labels", 2);
}

void ss_config_set_activation(ss_net *net, const char *name, const char *key)
{
    static const struct {
        const char *name;
        ss_activation activation;
        const char *old_class, *new_class;
    } table[] = {
        {"silu", SS_ACT_SILU, "SiLU", "SiLUActivation"},
        {"swish", SS_ACT_SILU, "SiLU", "SiLU"},
        {"gelu", SS_ACT_GELU, "GELUActivation", "GELUActivation"},
        {"gelu_pytorch_tanh", SS_ACT_GELU, "PytorchGELUTanh", "GELUTanh"},
        {"gelu_new", SS_ACT_GELU_NEW, "NewGELUActivation", "NewGELUActivation"},
        {"gelu_fast", SS_ACT_GELU_FAST, "FastGELUActivation", "FastGELUActivation"},
        {"quick_gelu", SS_ACT_QUICK_GELU, "QuickGELUActivation", "QuickGELUActivation"},
        {"relu", SS_ACT_RELU, "ReLU", "ReLU"},
        {"tanh", SS_ACT_TANH, "Tanh", "Tanh"},
    };
    ss_strings known = {0};
    for (size_t i = 0; i < SS_COUNT(table); i++) {
        if (ss_equal(table[i].name, name)) {
            bool renamed = ss_release_has(net->builder, SS_HF_NEW_ACTIVATION_CLASSES);
            net->activation = table[i].activation;
            net->activation_class = renamed ? table[i].new_class : table[i].old_class;
            return;
        }
        SS_PUSH(net->builder->arena, known, table[i].name);
    }
    ss_builder_fail(net->builder, ss_config_position(net, key),
                    "the activation '%s' is not modelled; use one of %s", name,
                    ss_join(net->builder->arena, &known, ", "));
}

void ss_config_read_activation(ss_net *net)
{
    const char *key = net->family->keys.activation ? net->family->keys.activation : "hidden_act";
    ss_config_set_activation(net, ss_config_word(net, key, net->family->activation), key);
}

uint64_t ss_config_rotary_width(ss_net *net, const char *key, double fallback)
{
    const char *usual = "partial_rotary_factor";
    const ss_node *nested = ss_node_get(ss_node_get(net->config, "rope_parameters"), usual);
    double share = fallback;
    ss_error err;
    if (nested)
        keep_failure(net, ss_node_real(nested, 0, 1, &share, &err), &err);
    else
        share = ss_config_rate(net, ss_node_get(net->config, key) ? key : spelling(net, key, usual),
                               fallback);
    uint64_t width = (uint64_t)((double)net->size.head_dim * share);
    if (width == 0)
        ss_builder_fail(net->builder, nested ? nested->at : ss_config_position(net, key),
                        "%s leaves no part of a head for rotary embedding; raise it", key);
    return width;
}

void ss_config_refuse(ss_net *net, const char *key)
{
    const ss_node *node = ss_node_get(net->config, key);
    if (!node)
        return;
    bool is_set = node->items.count > 0;
    ss_error unused;
    if (node->kind == SS_NODE_SCALAR && ss_node_bool(node, &is_set, &unused) != SS_OK) {
        double number = 0;
        is_set = ss_node_real(node, 0, 0, &number, &unused) != SS_OK;
    }
    if (is_set)
        ss_builder_fail(net->builder, node->key_at,
                        "%s is not modelled; remove it, or pass the text of print(model) as "
                        "model.tree",
                        key);
}

void ss_config_limit_length(ss_net *net)
{
    if (net->length > net->size.positions)
        ss_builder_fail(net->builder, ss_job_position(net->builder->job, "train.seq_len"),
                        "train.seq_len is %" PRIu64 ", but the model has only %" PRIu64
                        " positions; "
                        "lower it, or raise %s in the config",
                        net->length, net->size.positions,
                        spelling(net, net->family->keys.positions, "max_position_embeddings"));
}

ss_status ss_config_finish(ss_net *net, ss_error *err)
{
    if (net->head == SS_HEAD_CLASSIFIER)
        ss_config_read_labels(net);
    if (net->defaulted.count > 0)
        ss_assume(net->builder, "Keys that the model's config lacks take %s's defaults: %s.",
                  net->family->model_type, ss_join(net->builder->arena, &net->defaulted, ", "));
    return ss_builder_status(net->builder, err);
}
