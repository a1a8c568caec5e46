/* OPT. */
#include "common/model/families/architectures.h"
#include "common/model/families/attention.h"
#include "common/model/families/config.h"
#include "common/model/families/parts.h"

#define POSITION_OFFSET 2

typedef struct opt {
    bool eager, bias, affine, norm_first, final_norm;
    uint64_t embedding_width;
    double attention_dropout, dropout;
} opt;

static void add_norm(ss_net *net, const char *name)
{
    const opt *own = net->own;
    ss_declare_layer_norm(net->builder, name, net->size.width, own->affine, own->affine);
}

static void declare_block(ss_net *net, uint64_t index)
{
    static const char *const projections[] = {"k_proj", "v_proj", "q_proj", "out_proj"};
    (void)index;
    const opt *own = net->own;
    const ss_sizes *size = &net->size;
    ss_open_module(net->builder, "self_attn", "OPTAttention");
    for (size_t i = 0; i < SS_COUNT(projections); i++)
        ss_add_linear(net, projections[i], size->width, size->width, own->bias);
    ss_close_module(net->builder);
    ss_add_activation(net, "activation_fn");
    add_norm(net, "self_attn_layer_norm");
    ss_add_linear(net, "fc1", size->width, size->inner, own->bias);
    ss_add_linear(net, "fc2", size->inner, size->width, own->bias);
    add_norm(net, "final_layer_norm");
}

static void declare(ss_net *net)
{
    ss_builder *builder = net->builder;
    const opt *own = net->own;
    const ss_sizes *size = &net->size;
    ss_open_module(builder, "decoder", "OPTDecoder");
    ss_declare_embedding(builder, "embed_tokens", NULL, size->vocab, own->embedding_width);
    ss_declare_embedding(builder, "embed_positions", "OPTLearnedPositionalEmbedding",
                         size->positions + POSITION_OFFSET, size->width);
    if (own->embedding_width != size->width) {
        ss_add_linear(net, "project_out", size->width, own->embedding_width, false);
        ss_add_linear(net, "project_in", own->embedding_width, size->width, false);
    }
    if (own->final_norm)
        add_norm(net, "final_layer_norm");
    ss_add_blocks(net, "layers", "OPTDecoderLayer", size->layers, declare_block);
    ss_close_module(builder);
}

static int32_t call_attention(ss_net *net, int32_t x, int32_t mask)
{
    ss_builder *builder = net->builder;
    const opt *own = net->own;
    x = ss_enter_child(builder, "self_attn", SS_OPERANDS(x, mask));
    int32_t q = ss_emit_scale(builder, ss_call_child(builder, "q_proj", x));
    int32_t k = ss_call_child(builder, "k_proj", x);
    ss_attention attention = ss_attention_of(net, q, k, ss_call_child(builder, "v_proj", x));
    attention.eager = own->eager;
    attention.causal = true;
    attention.mask = mask;
    attention.dropout = own->attention_dropout;
    return ss_exit_module(builder, SS_OPERANDS(ss_call_child(builder, "out_proj",
                                                             ss_emit_attention(net, &attention))));
}

static int32_t norm_if(ss_builder *builder, bool wanted, const char *name, int32_t x)
{
    return wanted ? ss_call_child(builder, name, x) : x;
}

static int32_t call_block(ss_net *net, int32_t block, int32_t x, int32_t mask)
{
    ss_builder *builder = net->builder;
    const opt *own = net->own;
    x = ss_enter_module(builder, block, SS_OPERANDS(x, mask));
    int32_t y =
        call_attention(net, norm_if(builder, own->norm_first, "self_attn_layer_norm", x), mask);
    x = ss_emit_add(builder, x, ss_emit_dropout(builder, y, own->dropout));
    x = norm_if(builder, !own->norm_first, "self_attn_layer_norm", x);
    y = norm_if(builder, own->norm_first, "final_layer_norm", x);
    y = SS_CHAIN(builder, y, "fc1", "activation_fn", "fc2");
    x = ss_emit_add(builder, x, ss_emit_dropout(builder, y, own->dropout));
    return ss_exit_module(builder,
                          SS_OPERANDS(norm_if(builder, !own->norm_first, "final_layer_norm", x)));
}

static int32_t run(ss_net *net, int32_t ids)
{
    ss_builder *builder = net->builder;
    const opt *own = net->own;
    bool projects = own->embedding_width != net->size.width;
    int32_t tokens = ss_call_child(builder, "embed_tokens", ids);
    int32_t mask = own->eager ? ss_emit_batch_mask(net, ss_dtype_of(builder, tokens)) : SS_NONE;
    int32_t positions = ss_emit_constant(builder, "aten.cumsum.default", ss_tokens(net), SS_INT64);
    positions = ss_call_child(builder, "embed_positions", positions);
    if (projects)
        tokens = ss_call_child(builder, "project_in", tokens);
    int32_t x = ss_emit_add(builder, tokens, positions);
    int32_t list = ss_child(builder, "layers");
    SS_EACH_CHILD(block, builder, list)
    x = call_block(net, block, x, mask);
    x = norm_if(builder, own->final_norm, "final_layer_norm", x);
    if (projects)
        x = ss_call_child(builder, "project_out", x);
    ss_hold(builder, SS_OPERANDS(tokens, positions));
    return x;
}

ss_status ss_build_opt(ss_net *net, ss_error *err)
{
    opt *own = SS_NEW(net->builder->arena, opt, 1);
    net->own = own;
    own->eager = ss_is_eager(net, ss_release_has(net->builder, SS_HF_OPT_AND_PHI3_HAVE_SDPA));
    own->bias = ss_config_flag(net, "enable_bias", true);
    own->affine = ss_config_flag(net, "layer_norm_elementwise_affine", true);
    own->norm_first = ss_config_flag(net, "do_layer_norm_before", true);
    own->final_norm = own->norm_first && !ss_config_flag(net, "_remove_final_layer_norm", false);
    own->embedding_width = ss_config_size(net, "word_embed_proj_dim", net->size.width);
    own->attention_dropout = ss_config_rate(net, "attention_dropout", 0);
    own->dropout = ss_config_rate(net, "dropout", 0.1);
    ss_config_read_activation(net);
    ss_config_refuse(net, "layerdrop");
    ss_config_limit_length(net);
    ss_decoder decoder = {.name = "model",
                          .embedding = "decoder.embed_tokens",
                          .declare = declare,
                          .run = run,
                          .inner = "decoder",
                          .out_width = own->embedding_width,
                          .old_loss_is_narrow = true};
    return ss_build_decoder(net, &decoder, err);
}
