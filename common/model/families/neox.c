/* GPT-NeoX. */
#include "common/model/families/architectures.h"
#include "common/model/families/attention.h"
#include "common/model/families/config.h"
#include "common/model/families/parts.h"
#include "common/model/families/rotary.h"

typedef struct neox {
    bool eager, attention_bias, parallel;
    bool old_layout; /* attention has a mask, a rotary module and a dropout module of its own */
    uint64_t rotary_width;
    double attention_dropout, dropout;
} neox;

static void declare_attention(ss_net *net)
{
    ss_builder *builder = net->builder;
    const neox *own = net->own;
    uint64_t width = net->size.width;
    ss_open_module(builder, "attention",
                   ss_attention_class(net, own->eager, SS_HF_ATTENTION_CLASSES, "Attention"));
    if (own->old_layout) {
        ss_add_mask_buffers(net);
        ss_add_rotary(net, "rotary_emb", own->rotary_width, SS_FP32);
    }
    ss_add_linear(net, "query_key_value", width, 3 * width, own->attention_bias);
    ss_add_linear(net, "dense", width, width, own->attention_bias);
    if (own->old_layout)
        ss_declare_dropout(builder, "attention_dropout", own->attention_dropout);
    ss_close_module(builder);
}

static void declare_block(ss_net *net, uint64_t index)
{
    (void)index;
    ss_builder *builder = net->builder;
    const neox *own = net->own;
    ss_add_layer_norm(net, "input_layernorm");
    ss_add_layer_norm(net, "post_attention_layernorm");
    ss_declare_dropout(builder, "post_attention_dropout", own->dropout);
    ss_declare_dropout(builder, "post_mlp_dropout", own->dropout);
    declare_attention(net);
    ss_open_module(builder, "mlp", "GPTNeoXMLP");
    ss_add_linear(net, "dense_h_to_4h", net->size.width, net->size.inner, true);
    ss_add_linear(net, "dense_4h_to_h", net->size.inner, net->size.width, true);
    ss_add_activation(net, "act");
    ss_close_module(builder);
}

static void declare(ss_net *net)
{
    const neox *own = net->own;
    ss_declare_embedding(net->builder, "embed_in", NULL, net->size.vocab, net->size.width);
    ss_declare_dropout(net->builder, "emb_dropout", own->dropout);
    ss_add_blocks(net, "layers", "GPTNeoXLayer", net->size.layers, declare_block);
    ss_add_layer_norm(net, "final_layer_norm");
    if (!own->old_layout)
        ss_add_rotary(net, "rotary_emb", own->rotary_width, SS_FP32);
}

static int32_t call_attention(ss_net *net, int32_t x, ss_rotary rotary, int32_t mask)
{
    ss_builder *builder = net->builder;
    const neox *own = net->own;
    x = ss_enter_child(builder, "attention", SS_OPERANDS(x, rotary.cos, rotary.sin, mask));
    ss_attention attention =
        ss_attention_of_fused(net, ss_call_child(builder, "query_key_value", x));
    if (own->old_layout) {
        rotary = ss_call_rotary(net, "rotary_emb", attention.v.view.value, own->rotary_width);
        attention.dropout_module = "attention_dropout";
    }
    ss_emit_rotation(net, &attention, rotary, own->rotary_width, true);
    attention.eager = own->eager;
    attention.causal = true;
    attention.mask = mask;
    attention.dropout = own->attention_dropout;
    return ss_exit_module(
        builder, SS_OPERANDS(ss_call_child(builder, "dense", ss_emit_attention(net, &attention))));
}

static int32_t call_block(ss_net *net, int32_t block, int32_t x, ss_rotary rotary, int32_t mask)
{
    ss_builder *builder = net->builder;
    const neox *own = net->own;
    x = ss_enter_module(builder, block, SS_OPERANDS(x, rotary.cos, rotary.sin, mask));
    int32_t attended =
        call_attention(net, ss_call_child(builder, "input_layernorm", x), rotary, mask);
    attended = ss_call_child(builder, "post_attention_dropout", attended);
    if (!own->parallel)
        attended = ss_emit_add(builder, attended, x);
    int32_t fed = ss_call_child(builder, "post_attention_layernorm", own->parallel ? x : attended);
    fed = SS_SEQUENCE(builder, "mlp", fed, "dense_h_to_4h", "act", "dense_4h_to_h");
    int32_t sum = ss_emit_add(builder, ss_call_child(builder, "post_mlp_dropout", fed), attended);
    return ss_exit_module(builder, SS_OPERANDS(own->parallel ? ss_emit_add(builder, sum, x) : sum));
}

static int32_t run(ss_net *net, int32_t ids)
{
    ss_builder *builder = net->builder;
    const neox *own = net->own;
    int32_t x = SS_CHAIN(builder, ids, "embed_in", "emb_dropout");
    int32_t mask = own->eager ? ss_emit_causal_mask(net, ss_dtype_of(builder, x), true) : SS_NONE;
    ss_rotary rotary = {SS_NONE, SS_NONE};
    if (!own->old_layout)
        rotary = ss_call_rotary(net, "rotary_emb", x, own->rotary_width);
    int32_t list = ss_child(builder, "layers");
    SS_EACH_CHILD(block, builder, list)
    x = call_block(net, block, x, rotary, mask);
    return ss_call_child(builder, "final_layer_norm", x);
}

ss_status ss_build_neox(ss_net *net, ss_error *err)
{
    neox *own = SS_NEW(net->builder->arena, neox, 1);
    net->own = own;
    own->eager = ss_is_eager(net, true);
    own->old_layout = ss_release_has(net->builder, SS_HF_ROTARY_PER_BLOCK);
    own->attention_bias = ss_config_flag(net, "attention_bias", true);
    own->parallel = ss_config_flag(net, "use_parallel_residual", true);
    own->rotary_width = ss_config_rotary_width(net, "rotary_pct", 0.25);
    own->attention_dropout = ss_config_rate(net, "attention_dropout", 0);
    own->dropout = ss_config_rate(net, "hidden_dropout", 0);
    ss_config_read_activation(net);
    ss_decoder decoder = {.name = "gpt_neox",
                          .embedding = "embed_in",
                          .declare = declare,
                          .run = run,
                          .old_loss_is_narrow = true};
    if (!ss_release_has(net->builder, SS_HF_NEOX_LM_HEAD))
        decoder.head_name = "embed_out";
    return ss_build_decoder(net, &decoder, err);
}
