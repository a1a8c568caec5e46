/* Llama, and the families that differ from it by a few traits. */
#include "common/model/families/architectures.h"
#include "common/model/families/attention.h"
#include "common/model/families/config.h"
#include "common/model/families/mlp.h"
#include "common/model/families/parts.h"
#include "common/model/families/rotary.h"

typedef struct llama {
    bool qkv_bias, out_bias, mlp_bias;
    bool eager, masked, caps_scores;
    bool block_rotary, model_rotary;
    uint64_t rotary_width;
    uint64_t full_every; /* blocks make a sliding mask of their own, but for every so many; or 0 */
    double attention_dropout, branch_dropout;
    ss_experts experts;
    const char *attention_class, *mlp_class, *norm_class;
} llama;

/* What a block takes besides the hidden states. */
typedef struct context {
    ss_rotary rotary;
    int32_t mask;
} context;

static bool has(const ss_net *net, unsigned trait)
{
    return (net->family->traits & trait) != 0;
}

static bool has_old_phi3_layout(const ss_net *net)
{
    return has(net, SS_FUSED_LINEARS) && ss_release_has(net->builder, SS_HF_ATTENTION_CLASSES);
}

static bool has_scaled_embedding(const ss_net *net)
{
    return has(net, SS_LOCAL_ROTARY) ||
           (has(net, SS_GEMMA_SCALING) &&
            ss_release_has(net->builder, SS_HF_GEMMA_SCALED_EMBEDDING));
}

static void add_norm(ss_net *net, const char *name, uint64_t width)
{
    const llama *own = net->own;
    ss_declare_rms_norm(net->builder, name, own->norm_class, width,
                        has(net, SS_GEMMA_SCALING) ? SS_NORM_GEMMA : SS_NORM_LLAMA);
}

static void add_rotary(ss_net *net, const char *name)
{
    const llama *own = net->own;
    ss_add_rotary(net, name, own->rotary_width, net->builder->model->spec->dtype);
}

static void declare_attention(ss_net *net)
{
    const llama *own = net->own;
    const ss_sizes *size = &net->size;
    uint64_t queries = size->heads * size->head_dim;
    uint64_t keys = size->kv_heads * size->head_dim;
    ss_open_module(net->builder, "self_attn", own->attention_class);
    if (has(net, SS_FUSED_LINEARS)) {
        ss_add_linear(net, "o_proj", queries, size->width, false);
        ss_add_linear(net, "qkv_proj", size->width, queries + 2 * keys, false);
    } else {
        ss_add_linear(net, "q_proj", size->width, queries, own->qkv_bias);
        ss_add_linear(net, "k_proj", size->width, keys, own->qkv_bias);
        ss_add_linear(net, "v_proj", size->width, keys, own->qkv_bias);
        ss_add_linear(net, "o_proj", queries, size->width, own->out_bias);
    }
    if (has(net, SS_HEAD_NORMS)) {
        add_norm(net, "q_norm", size->head_dim);
        add_norm(net, "k_norm", size->head_dim);
    }
    if (own->block_rotary)
        add_rotary(net, "rotary_emb");
    ss_close_module(net->builder);
}

static void declare_mlp(ss_net *net)
{
    const llama *own = net->own;
    const ss_sizes *size = &net->size;
    ss_open_module(net->builder, "mlp", own->mlp_class);
    if (has(net, SS_FUSED_LINEARS)) {
        ss_add_linear(net, "gate_up_proj", size->width, 2 * size->inner, false);
    } else {
        ss_add_linear(net, "gate_proj", size->width, size->inner, own->mlp_bias);
        ss_add_linear(net, "up_proj", size->width, size->inner, own->mlp_bias);
    }
    ss_add_linear(net, "down_proj", size->inner, size->width, own->mlp_bias);
    ss_add_activation(net, has(net, SS_FUSED_LINEARS) ? "activation_fn" : "act_fn");
    ss_close_module(net->builder);
}

static void declare_block(ss_net *net, uint64_t index)
{
    (void)index;
    const llama *own = net->own;
    declare_attention(net);
    if (has(net, SS_EXPERTS))
        ss_add_experts(net, &own->experts);
    else
        declare_mlp(net);
    add_norm(net, "input_layernorm", net->size.width);
    if (!has_old_phi3_layout(net))
        add_norm(net, "post_attention_layernorm", net->size.width);
    if (has(net, SS_OUTPUT_NORMS)) {
        add_norm(net, "pre_feedforward_layernorm", net->size.width);
        add_norm(net, "post_feedforward_layernorm", net->size.width);
    }
    if (has(net, SS_FUSED_LINEARS)) {
        ss_declare_dropout(net->builder, "resid_attn_dropout", own->branch_dropout);
        ss_declare_dropout(net->builder, "resid_mlp_dropout", own->branch_dropout);
    }
    if (has_old_phi3_layout(net))
        add_norm(net, "post_attention_layernorm", net->size.width);
}

static bool has_layers_of(const ss_net *net, const char *kind)
{
    const ss_node *types = ss_node_get(net->config, "layer_types");
    if (types) {
        SS_EACH (type, types->items)
            if (ss_node_spells(*type, kind))
                return true;
        return false;
    }
    const llama *own = net->own;
    return ss_equal(kind, "full_attention") ? net->size.layers >= own->full_every
                                            : own->full_every > 1;
}

/* Gemma 3 has frequencies for each kind of layer: in two modules at first, later in one. */
static void declare_model_rotary(ss_net *net)
{
    const llama *own = net->own;
    if (!has(net, SS_LOCAL_ROTARY) || !ss_release_has(net->builder, SS_HF_GEMMA3_ONE_ROTARY)) {
        add_rotary(net, "rotary_emb");
        if (has(net, SS_LOCAL_ROTARY))
            add_rotary(net, "rotary_emb_local");
        return;
    }
    ss_open_module(net->builder, "rotary_emb", ss_class_name(net, "RotaryEmbedding"));
    if (has_layers_of(net, "full_attention"))
        ss_add_frequencies(net, "full_attention_", own->rotary_width);
    if (has_layers_of(net, "sliding_attention"))
        ss_add_frequencies(net, "sliding_attention_", own->rotary_width);
    ss_close_module(net->builder);
}

static void declare(ss_net *net)
{
    const llama *own = net->own;
    const ss_sizes *size = &net->size;
    if (has_scaled_embedding(net))
        ss_declare_scaled_embedding(net->builder, "embed_tokens",
                                    ss_class_name(net, "TextScaledWordEmbedding"), size->vocab,
                                    size->width);
    else
        ss_declare_embedding(net->builder, "embed_tokens", NULL, size->vocab, size->width);
    if (has_old_phi3_layout(net))
        ss_declare_dropout(net->builder, "embed_dropout", 0); /* never called */
    ss_add_blocks(net, "layers", ss_class_name(net, "DecoderLayer"), size->layers, declare_block);
    add_norm(net, "norm", size->width);
    if (own->model_rotary)
        declare_model_rotary(net);
}

static ss_attention project(ss_net *net, int32_t x)
{
    ss_builder *builder = net->builder;
    if (has(net, SS_FUSED_LINEARS))
        return ss_attention_of_fused(net, ss_call_child(builder, "qkv_proj", x));
    /* Qwen 3 normalises each projection at once, Gemma 3 after all three. */
    bool at_once = has(net, SS_HEAD_NORMS) && !has(net, SS_GEMMA_SCALING);
    int32_t q = SS_CHAIN(builder, x, "q_proj", at_once ? "q_norm" : NULL);
    int32_t k = SS_CHAIN(builder, x, "k_proj", at_once ? "k_norm" : NULL);
    int32_t v = ss_call_child(builder, "v_proj", x);
    if (has(net, SS_HEAD_NORMS) && !at_once) {
        q = ss_call_child(builder, "q_norm", q);
        k = ss_call_child(builder, "k_norm", k);
    }
    return ss_attention_of(net, q, k, v);
}

static int32_t call_attention(ss_net *net, int32_t x, context given)
{
    ss_builder *builder = net->builder;
    const llama *own = net->own;
    x = ss_enter_child(builder, "self_attn",
                       SS_OPERANDS(x, given.rotary.cos, given.rotary.sin, given.mask));
    ss_attention attention = project(net, x);
    if (!own->model_rotary)
        given.rotary = ss_call_rotary(net, "rotary_emb", attention.v.view.value, own->rotary_width);
    ss_emit_rotation(net, &attention, given.rotary, own->rotary_width,
                     has(net, SS_FUSED_LINEARS) && !has_old_phi3_layout(net));
    attention.eager = own->eager;
    attention.causal = true;
    attention.mask = given.mask;
    attention.dropout = own->attention_dropout;
    attention.caps_scores = own->caps_scores;
    return ss_exit_module(
        builder, SS_OPERANDS(ss_call_child(builder, "o_proj", ss_emit_attention(net, &attention))));
}

static int32_t call_mlp(ss_net *net, int32_t x)
{
    ss_builder *builder = net->builder;
    const llama *own = net->own;
    if (has(net, SS_EXPERTS))
        return ss_call_experts(net, &own->experts, x);
    x = ss_enter_child(builder, "mlp", SS_OPERANDS(x));
    x = has(net, SS_FUSED_LINEARS)
            ? ss_emit_gated_halves(builder, ss_call_child(builder, "gate_up_proj", x),
                                   "activation_fn")
            : ss_emit_gated(builder, x, "gate_proj", "act_fn", "up_proj");
    return ss_exit_module(builder, SS_OPERANDS(ss_call_child(builder, "down_proj", x)));
}

static int32_t join_branch(ss_net *net, int32_t residual, int32_t branch, const char *norm,
                           const char *dropout)
{
    if (has(net, SS_OUTPUT_NORMS))
        branch = ss_call_child(net->builder, norm, branch);
    if (has(net, SS_FUSED_LINEARS))
        branch = ss_call_child(net->builder, dropout, branch);
    return ss_emit_add(net->builder, residual, branch);
}

static int32_t call_block(ss_net *net, int32_t block, int32_t x, context given, bool slides)
{
    ss_builder *builder = net->builder;
    x = ss_enter_module(builder, block,
                        SS_OPERANDS(x, given.rotary.cos, given.rotary.sin, given.mask));
    if (slides)
        given.mask =
            ss_emit_unary(builder, "aten.where.self",
                          (ss_value_view){given.mask, ss_mul(ss_tokens(net), net->length)});
    int32_t branch = call_attention(net, ss_call_child(builder, "input_layernorm", x), given);
    x = join_branch(net, x, branch, "post_attention_layernorm", "resid_attn_dropout");
    const char *norm =
        has(net, SS_OUTPUT_NORMS) ? "pre_feedforward_layernorm" : "post_attention_layernorm";
    branch = call_mlp(net, ss_call_child(builder, norm, x));
    x = join_branch(net, x, branch, "post_feedforward_layernorm", "resid_mlp_dropout");
    return ss_exit_module(builder, SS_OPERANDS(x));
}

static ss_rotary call_model_rotary(ss_net *net, int32_t x)
{
    const llama *own = net->own;
    if (!own->model_rotary)
        return (ss_rotary){SS_NONE, SS_NONE};
    ss_rotary rotary = ss_call_rotary(net, "rotary_emb", x, own->rotary_width);
    if (!has(net, SS_LOCAL_ROTARY))
        return rotary;
    if (!ss_release_has(net->builder, SS_HF_GEMMA3_ONE_ROTARY))
        return ss_call_rotary(net, "rotary_emb_local", x, own->rotary_width);
    if (has_layers_of(net, "full_attention") && has_layers_of(net, "sliding_attention"))
        return ss_call_rotary(net, "rotary_emb", x, own->rotary_width);
    return rotary;
}

static int32_t run(ss_net *net, int32_t ids)
{
    ss_builder *builder = net->builder;
    const llama *own = net->own;
    int32_t embedded = ss_call_child(builder, "embed_tokens", ids);
    context given = {.mask = SS_NONE};
    if (own->masked)
        given.mask = ss_emit_causal_mask(net, ss_dtype_of(builder, embedded), own->eager);
    given.rotary = call_model_rotary(net, embedded);
    int32_t x = embedded;
    if (has(net, SS_GEMMA_SCALING) && !has_scaled_embedding(net))
        x = ss_emit_scale(builder, x);
    bool own_masks =
        own->masked && own->full_every > 0 && ss_release_has(builder, SS_HF_MODELS_BUILD_MASKS);
    int32_t list = ss_child(builder, "layers");
    uint64_t number = 0;
    SS_EACH_CHILD(block, builder, list)
    x = call_block(net, block, x, given, own_masks && ++number % own->full_every != 0);
    x = ss_call_child(builder, "norm", x);
    ss_hold(builder, SS_OPERANDS(embedded));
    return x;
}

/* SDPA needs no mask unless a sliding window is shorter than the sequence. */
static bool needs_mask(ss_net *net)
{
    bool always_built = ss_release_has(net->builder, SS_HF_MODELS_BUILD_MASKS);
    if (net->builder->job->train.tuned_kernels || !has(net, SS_WINDOW))
        return false;
    if (has(net, SS_OUTPUT_NORMS) && always_built)
        return true;
    if (has(net, SS_WINDOW_SWITCH) && !always_built &&
        !ss_config_flag(net, "use_sliding_window", false))
        return false;
    double window = ss_config_real(net, "sliding_window", (double)net->family->defaults.window);
    return window > 0 && (double)net->length >= window;
}

static void read_options(ss_net *net, llama *own)
{
    own->out_bias = has(net, SS_ATTENTION_BIAS_KEY) && ss_config_flag(net, "attention_bias", false);
    own->qkv_bias = own->out_bias || has(net, SS_QKV_BIAS);
    own->mlp_bias = has(net, SS_MLP_BIAS_KEY) && ss_config_flag(net, "mlp_bias", false);
    own->attention_dropout = ss_config_rate(net, "attention_dropout", 0);
    own->rotary_width = net->size.head_dim;
    if (has(net, SS_FUSED_LINEARS)) {
        own->branch_dropout = ss_config_rate(net, "resid_pdrop", 0);
        own->rotary_width = ss_config_rotary_width(net, "partial_rotary_factor", 1);
    }
    if (has(net, SS_EXPERTS))
        own->experts = ss_read_experts(net);
    if (has(net, SS_OUTPUT_NORMS)) {
        own->full_every =
            has(net, SS_LOCAL_ROTARY) ? ss_config_size(net, "sliding_window_pattern", 6) : 2;
        own->caps_scores =
            net->family->score_cap > 0 &&
            ss_config_real(net, "attn_logit_softcapping", net->family->score_cap) > 0;
    }
    ss_config_read_activation(net);
    ss_config_refuse(net, "use_bidirectional_attention");
    if (ss_release_has(net->builder, SS_HF_PRETRAINING_TP) &&
        ss_node_get(net->config, "pretraining_tp") && ss_config_size(net, "pretraining_tp", 1) > 1)
        ss_config_refuse(net, "pretraining_tp");
}

ss_status ss_build_llama(ss_net *net, ss_error *err)
{
    const ss_builder *builder = net->builder;
    llama *own = SS_NEW(builder->arena, llama, 1);
    net->own = own;
    read_options(net, own);
    own->eager = ss_is_eager(net, !has(net, SS_FUSED_LINEARS) ||
                                      ss_release_has(builder, SS_HF_OPT_AND_PHI3_HAVE_SDPA));
    own->masked = own->eager || needs_mask(net);
    own->block_rotary = ss_release_has(builder, SS_HF_ROTARY_PER_BLOCK);
    own->model_rotary = !own->block_rotary || (has(net, SS_SHARED_ROTARY) &&
                                               ss_release_has(builder, SS_HF_LLAMA_SHARES_ROTARY));
    own->attention_class =
        ss_attention_class(net, own->eager, SS_HF_ATTENTION_CLASSES, "Attention");
    own->mlp_class = ss_class_name(net, "MLP");
    own->norm_class = ss_class_name(net, "RMSNorm");
    ss_decoder decoder = {
        .name = "model", .embedding = "embed_tokens", .declare = declare, .run = run};
    decoder.caps_logits =
        has(net, SS_OUTPUT_NORMS) &&
        ss_config_real(net, "final_logit_softcapping", net->family->logit_cap) > 0;
    return ss_build_decoder(net, &decoder, err);
}
