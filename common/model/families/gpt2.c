/* GPT-2 and GPT-J, which share their outer shape. */
#include <inttypes.h>

#include "common/model/families/architectures.h"
#include "common/model/families/attention.h"
#include "common/model/families/config.h"
#include "common/model/families/parts.h"
#include "common/model/families/rotary.h"

typedef struct gpt {
    bool eager;
    bool calls_dropout; /* eager attention calls its dropout module, not the function */
    double embedding_dropout, attention_dropout, branch_dropout;
    uint64_t rotary_width; /* GPT-J */
} gpt;

typedef int32_t block_forward(ss_net *net, int32_t x, int32_t mask);

static gpt *read_options(ss_net *net, double dropout)
{
    gpt *own = SS_NEW(net->builder->arena, gpt, 1);
    net->own = own;
    own->embedding_dropout = ss_config_rate(net, "embd_pdrop", dropout);
    own->attention_dropout = ss_config_rate(net, "attn_pdrop", dropout);
    own->branch_dropout = ss_config_rate(net, "resid_pdrop", dropout);
    ss_config_read_activation(net);
    ss_config_limit_length(net);
    return own;
}

static void add_attention_dropouts(ss_net *net)
{
    const gpt *own = net->own;
    ss_declare_dropout(net->builder, "attn_dropout", own->attention_dropout);
    ss_declare_dropout(net->builder, "resid_dropout", own->branch_dropout);
}

static void add_mlp(ss_net *net, const char *up, const char *down, ss_linear kind)
{
    const gpt *own = net->own;
    ss_open_module(net->builder, "mlp", ss_class_name(net, "MLP"));
    kind.in = net->size.width;
    kind.out = net->size.inner;
    ss_declare_linear(net->builder, up, kind);
    kind.in = net->size.inner;
    kind.out = net->size.width;
    ss_declare_linear(net->builder, down, kind);
    ss_add_activation(net, "act");
    ss_declare_dropout(net->builder, "dropout", own->branch_dropout);
    ss_close_module(net->builder);
}

static void add_stack(ss_net *net, void (*declare_block)(ss_net *net, uint64_t index))
{
    const gpt *own = net->own;
    ss_declare_dropout(net->builder, "drop", own->embedding_dropout);
    ss_add_blocks(net, "h", ss_class_name(net, "Block"), net->size.layers, declare_block);
    ss_add_layer_norm(net, "ln_f");
}

static int32_t run_stack(ss_net *net, int32_t x, block_forward *forward)
{
    ss_builder *builder = net->builder;
    const gpt *own = net->own;
    int32_t mask = own->eager ? ss_emit_causal_mask(net, ss_dtype_of(builder, x), true) : SS_NONE;
    x = ss_call_child(builder, "drop", x);
    int32_t list = ss_child(builder, "h");
    SS_EACH_CHILD(block, builder, list)
    {
        x = ss_enter_module(builder, block, SS_OPERANDS(x, mask));
        x = ss_exit_module(builder, SS_OPERANDS(forward(net, x, mask)));
    }
    return ss_call_child(builder, "ln_f", x);
}

static int32_t attend(ss_net *net, ss_attention attention, int32_t mask,
                      ss_softmax_precision precision)
{
    const gpt *own = net->own;
    attention.eager = own->eager;
    attention.causal = true;
    attention.mask = mask;
    attention.dropout = own->attention_dropout;
    attention.dropout_module = own->calls_dropout ? "attn_dropout" : NULL;
    attention.precision = precision;
    return ss_emit_attention(net, &attention);
}

static ss_linear conv1d(uint64_t in, uint64_t out)
{
    return (ss_linear){
        .in = in, .out = out, .bias = true, .transposed = true, .class_name = "Conv1D"};
}

static void declare_gpt2_block(ss_net *net, uint64_t index)
{
    (void)index;
    ss_builder *builder = net->builder;
    const gpt *own = net->own;
    uint64_t width = net->size.width;
    ss_add_layer_norm(net, "ln_1");
    ss_open_module(builder, "attn",
                   ss_attention_class(net, own->eager, SS_HF_ATTENTION_CLASSES, "Attention"));
    if (ss_release_has(builder, SS_HF_GPT2_MASK_BUFFERS))
        ss_add_mask_buffers(net);
    ss_declare_linear(builder, "c_attn", conv1d(width, 3 * width));
    ss_declare_linear(builder, "c_proj", conv1d(width, width));
    add_attention_dropouts(net);
    ss_close_module(builder);
    ss_add_layer_norm(net, "ln_2");
    add_mlp(net, "c_fc", "c_proj", conv1d(0, 0));
}

static void declare_gpt2(ss_net *net)
{
    ss_declare_embedding(net->builder, "wte", NULL, net->size.vocab, net->size.width);
    ss_declare_embedding(net->builder, "wpe", NULL, net->size.positions, net->size.width);
    add_stack(net, declare_gpt2_block);
}

static int32_t run_gpt2_block(ss_net *net, int32_t x, int32_t mask)
{
    ss_builder *builder = net->builder;
    int32_t y =
        ss_enter_child(builder, "attn", SS_OPERANDS(ss_call_child(builder, "ln_1", x), mask));
    y = attend(net, ss_attention_of_fused(net, ss_call_child(builder, "c_attn", y)), mask,
               SS_SOFTMAX_NARROW);
    int32_t attended =
        ss_exit_module(builder, SS_OPERANDS(SS_CHAIN(builder, y, "c_proj", "resid_dropout")));
    x = ss_emit_add(builder, attended, x);
    y = SS_SEQUENCE(builder, "mlp", ss_call_child(builder, "ln_2", x), "c_fc", "act", "c_proj",
                    "dropout");
    x = ss_emit_add(builder, x, y);
    ss_hold(builder, SS_OPERANDS(attended));
    return x;
}

static int32_t run_gpt2(ss_net *net, int32_t ids)
{
    ss_builder *builder = net->builder;
    int32_t tokens = ss_call_child(builder, "wte", ids);
    int32_t positions = ss_call_child(builder, "wpe", ss_emit_positions(net));
    int32_t x = run_stack(net, ss_emit_add(builder, tokens, positions), run_gpt2_block);
    ss_hold(builder, SS_OPERANDS(tokens, positions));
    return x;
}

ss_status ss_build_gpt2(ss_net *net, ss_error *err)
{
    gpt *own = read_options(net, 0.1);
    own->eager = ss_is_eager(net, true);
    own->calls_dropout = ss_release_has(net->builder, SS_HF_GPT2_CALLS_DROPOUT);
    if (own->eager)
        ss_config_refuse(net, "reorder_and_upcast_attn");
    ss_decoder decoder = {.name = "transformer",
                          .embedding = "wte",
                          .declare = declare_gpt2,
                          .run = run_gpt2,
                          .old_loss_is_narrow = true};
    return ss_build_decoder(net, &decoder, err);
}

static void declare_gptj_block(ss_net *net, uint64_t index)
{
    static const char *const projections[] = {"k_proj", "v_proj", "q_proj", "out_proj"};
    (void)index;
    ss_builder *builder = net->builder;
    const gpt *own = net->own;
    ss_add_layer_norm(net, "ln_1");
    ss_open_module(builder, "attn", "GPTJAttention");
    if (ss_release_has(builder, SS_HF_GPTJ_MASK_BUFFERS))
        ss_add_mask_buffers(net);
    if (ss_release_has(builder, SS_HF_GPTJ_POSITION_BUFFER))
        ss_declare_buffer(builder, "embed_positions",
                          SS_SHAPE(net->size.positions, own->rotary_width), SS_FP32, false);
    add_attention_dropouts(net);
    for (size_t i = 0; i < SS_COUNT(projections); i++)
        ss_add_linear(net, projections[i], net->size.width, net->size.width, false);
    ss_close_module(builder);
    add_mlp(net, "fc_in", "fc_out", (ss_linear){.bias = true});
}

static void declare_gptj(ss_net *net)
{
    ss_declare_embedding(net->builder, "wte", NULL, net->size.vocab, net->size.width);
    add_stack(net, declare_gptj_block);
}

static int32_t call_gptj_attention(ss_net *net, int32_t x, int32_t mask)
{
    ss_builder *builder = net->builder;
    const gpt *own = net->own;
    x = ss_enter_child(builder, "attn", SS_OPERANDS(x, mask));
    int32_t q = ss_call_child(builder, "q_proj", x);
    int32_t k = ss_call_child(builder, "k_proj", x);
    ss_attention attention = ss_attention_of(net, q, k, ss_call_child(builder, "v_proj", x));
    ss_emit_rotation(net, &attention, ss_emit_angles(net, own->rotary_width, SS_FP32),
                     own->rotary_width, true);
    attention.q.contiguous = attention.k.contiguous = false; /* turned before heads are put first */
    x = attend(net, attention, mask, SS_SCORES_FP32);
    return ss_exit_module(builder, SS_OPERANDS(SS_CHAIN(builder, x, "out_proj", "resid_dropout")));
}

static int32_t run_gptj_block(ss_net *net, int32_t x, int32_t mask)
{
    ss_builder *builder = net->builder;
    int32_t normed = ss_call_child(builder, "ln_1", x);
    int32_t attended = call_gptj_attention(net, normed, mask);
    int32_t fed = SS_SEQUENCE(builder, "mlp", normed, "fc_in", "act", "fc_out", "dropout");
    return ss_emit_add(builder, ss_emit_add(builder, attended, fed), x);
}

static int32_t run_gptj(ss_net *net, int32_t ids)
{
    return run_stack(net, ss_call_child(net->builder, "wte", ids), run_gptj_block);
}

ss_status ss_build_gptj(ss_net *net, ss_error *err)
{
    gpt *own = read_options(net, 0);
    own->eager = ss_is_eager(net, false);
    own->calls_dropout = true;
    own->rotary_width = ss_config_size(net, "rotary_dim", 64);
    if (own->rotary_width > net->size.head_dim)
        ss_builder_fail(net->builder, ss_config_position(net, "rotary_dim"),
                        "rotary_dim is %" PRIu64 ", but a head has only %" PRIu64
                        " elements; lower it",
                        own->rotary_width, net->size.head_dim);
    ss_decoder decoder = {.name = "transformer",
                          .embedding = "wte",
                          .declare = declare_gptj,
                          .run = run_gptj,
                          .head_bias = true,
                          .widens_logits = true};
    return ss_build_decoder(net, &decoder, err);
}
