#include "common/model/families/mlp.h"

#include <inttypes.h>

#include "common/model/families/config.h"
#include "common/model/families/parts.h"

#define MAX_EXPERTS_IN_ALL 50000

int32_t ss_emit_gated(ss_builder *builder, int32_t x, const char *gate, const char *activation,
                      const char *up)
{
    bool tuned = builder->job->train.tuned_kernels;
    int32_t gates = ss_call_child(builder, gate, x);
    if (!tuned)
        gates = ss_call_child(builder, activation, gates);
    ss_value_view values = ss_whole_view(builder, ss_call_child(builder, up, x));
    return tuned ? ss_emit_fused_gate(builder, ss_whole_view(builder, gates), values)
                 : ss_emit_mul(builder, ss_whole_view(builder, gates), values);
}

int32_t ss_emit_gated_halves(ss_builder *builder, int32_t both, const char *activation)
{
    both = ss_emit_whole(builder, both);
    ss_value_view half = {both, ss_div_up(ss_numel_of(builder, both), 2)};
    if (builder->job->train.tuned_kernels)
        return ss_emit_fused_gate(builder, half, half);
    int32_t gates = ss_call_activation(builder, ss_child(builder, activation), half);
    return ss_emit_mul(builder, half, ss_whole_view(builder, gates));
}

ss_experts ss_read_experts(ss_net *net)
{
    const char *key = ss_node_get(net->config, "num_experts") ? "num_experts" : "num_local_experts";
    ss_experts experts = {.count = ss_config_size(net, key, 8)};
    experts.per_token = ss_config_size(net, "num_experts_per_tok", 2);
    experts.jitters = ss_config_real(net, "router_jitter_noise", 0) > 0;
    if (experts.per_token > experts.count)
        ss_builder_fail(net->builder, ss_config_position(net, "num_experts_per_tok"),
                        "a token cannot go to %" PRIu64 " of %" PRIu64 " experts; lower "
                        "num_experts_per_tok",
                        experts.per_token, experts.count);
    if (experts.count * net->size.layers > MAX_EXPERTS_IN_ALL)
        ss_builder_fail(net->builder, ss_config_position(net, key),
                        "the layers have more than %d experts in all; lower %s", MAX_EXPERTS_IN_ALL,
                        key);
    ss_assume(net->builder, "Tokens spread evenly over the experts, and every expert runs.");
    if (ss_config_flag(net, "output_router_logits", false))
        ss_assume(net->builder, "The router's auxiliary loss is left out; its tensors are small.");
    return experts;
}

static void add_stacked_experts(ss_net *net, uint64_t count)
{
    ss_builder *builder = net->builder;
    const ss_sizes *size = &net->size;
    ss_open_module(builder, "gate", ss_class_name(net, "TopKRouter"));
    ss_declare_parameter(builder, "weight", SS_SHAPE(count, size->width));
    ss_close_module(builder);
    ss_open_module(builder, "experts", ss_class_name(net, "Experts"));
    ss_declare_parameter(builder, "gate_up_proj", SS_SHAPE(count, 2 * size->inner, size->width));
    ss_declare_parameter(builder, "down_proj", SS_SHAPE(count, size->width, size->inner));
    ss_add_activation(net, "act_fn");
    ss_close_module(builder);
}

static void add_separate_experts(ss_net *net, uint64_t count)
{
    ss_builder *builder = net->builder;
    const ss_sizes *size = &net->size;
    const char *class_name = ss_class_name(net, "BlockSparseTop2MLP");
    ss_add_linear(net, "gate", size->width, count, false);
    ss_open_list(net, "experts");
    for (uint64_t i = 0; i < count; i++) {
        ss_open_module(builder, ss_format(builder->arena, "%" PRIu64, i), class_name);
        ss_add_linear(net, "w1", size->width, size->inner, false);
        ss_add_linear(net, "w2", size->inner, size->width, false);
        ss_add_linear(net, "w3", size->width, size->inner, false);
        ss_add_activation(net, "act_fn");
        ss_close_module(builder);
    }
    ss_close_module(builder);
}

static bool is_stacked(const ss_net *net)
{
    return ss_release_has(net->builder, SS_HF_STACKED_EXPERTS);
}

static const char *mixture_name(const ss_net *net)
{
    return is_stacked(net) ? "mlp" : "block_sparse_moe";
}

void ss_add_experts(ss_net *net, const ss_experts *experts)
{
    ss_open_module(net->builder, mixture_name(net), ss_class_name(net, "SparseMoeBlock"));
    if (is_stacked(net))
        add_stacked_experts(net, experts->count);
    else
        add_separate_experts(net, experts->count);
    ss_close_module(net->builder);
}

/* The fp32 weight of each token's chosen experts. */
static int32_t emit_routing(ss_builder *builder, int32_t logits, uint64_t choices)
{
    int32_t scores =
        ss_emit_softmax(builder, ss_emit_cast(builder, ss_emit_whole(builder, logits), SS_FP32));
    ss_graph_node *node =
        ss_emit(builder, "aten.topk.default", SS_OPERANDS(scores), choices, SS_FP32);
    node->extra = ss_new_value(builder, choices, SS_INT64);
    ss_graph_save(node, node->extra, SS_ANY_OPERAND);
    return ss_emit_saving_output(builder, "aten.div.Tensor", ss_whole_view(builder, node->output));
}

static int32_t select_rows(ss_builder *builder, int32_t x, uint64_t numel)
{
    return ss_emit_unary(builder, "aten.index.Tensor", (ss_value_view){x, numel});
}

static int32_t emit_grouped(ss_builder *builder, int32_t x, int32_t weight, uint64_t rows)
{
    int32_t y = ss_emit_grouped_gemm(builder, x, weight, rows);
    return ss_emit_unary(builder, "aten.masked_fill.Scalar", ss_whole_view(builder, y));
}

static int32_t run_stacked_experts(ss_net *net, const ss_experts *experts, int32_t x)
{
    ss_builder *builder = net->builder;
    uint64_t tokens = ss_tokens(net);
    uint64_t rows = ss_mul(tokens, experts->per_token);
    int32_t input = ss_enter_child(builder, "gate", SS_OPERANDS(x));
    int32_t logits =
        ss_emit_projection(builder, input, builder->layers.at[builder->current].weight, SS_NONE,
                           (ss_gemm){tokens, experts->count, net->size.width, 1},
                           ss_mul(tokens, experts->count))
            ->output;
    int32_t weights = emit_routing(builder, logits, rows);
    ss_exit_module(builder, SS_OPERANDS(logits, weights));

    input = ss_enter_child(builder, "experts", SS_OPERANDS(x, weights));
    int32_t gate_up = builder->layers.at[builder->current].first;
    int32_t y = emit_grouped(builder, select_rows(builder, input, ss_mul(rows, net->size.width)),
                             gate_up, rows);
    y = emit_grouped(builder, ss_emit_gated_halves(builder, y, "act_fn"), gate_up + 1, rows);
    y = ss_emit_mul(builder, ss_whole_view(builder, y),
                    ss_whole_view(builder, select_rows(builder, weights, rows)));
    y = select_rows(builder, y, ss_numel_of(builder, y));
    y = ss_emit_unary(builder, "aten.sum.dim_IntList", (ss_value_view){y, ss_numel_of(builder, x)});
    return ss_exit_module(builder, SS_OPERANDS(ss_emit_cast(builder, y, ss_dtype_of(builder, x))));
}

static int32_t add_rows_in_place(ss_builder *builder, int32_t sum, int32_t rows)
{
    ss_graph_value like = ss_value_of(builder, sum);
    rows = ss_emit_cast(builder, rows, like.dtype);
    ss_graph_node *node =
        ss_emit(builder, "aten.index_add_.default", SS_OPERANDS(sum, rows), like.numel, like.dtype);
    node->in_place = true;
    node->shares_gradient = SS_INPUT_BIT(0);
    ss_graph_save(node, rows, SS_INPUT_BIT(1));
    return node->output;
}

static int32_t run_separate_experts(ss_net *net, const ss_experts *experts, int32_t x)
{
    ss_builder *builder = net->builder;
    ss_graph_value like = ss_value_of(builder, x);
    uint64_t choices = ss_mul(ss_tokens(net), experts->per_token);
    int32_t weights = emit_routing(builder, ss_call_child(builder, "gate", x), choices);
    weights = ss_emit_cast(builder, weights, like.dtype);
    int32_t sum = ss_emit_constant(builder, "aten.zeros.default", like.numel, like.dtype);
    int32_t list = ss_child(builder, "experts");
    uint64_t index = 0;
    SS_EACH_CHILD(expert, builder, list)
    {
        uint64_t rows = ss_max(1, choices / experts->count + (index++ < choices % experts->count));
        int32_t y = select_rows(builder, x, ss_mul(rows, net->size.width));
        y = ss_enter_module(builder, expert, SS_OPERANDS(y));
        y = ss_call_child(builder, "w2", ss_emit_gated(builder, y, "w1", "act_fn", "w3"));
        y = ss_emit_whole(builder, ss_exit_module(builder, SS_OPERANDS(y)));
        y = ss_emit_mul(builder, ss_whole_view(builder, y),
                        ss_whole_view(builder, select_rows(builder, weights, rows)));
        sum = add_rows_in_place(builder, sum, y);
    }
    return sum;
}

int32_t ss_call_experts(ss_net *net, const ss_experts *experts, int32_t x)
{
    ss_builder *builder = net->builder;
    x = ss_enter_child(builder, mixture_name(net), SS_OPERANDS(x));
    if (experts->jitters) {
        ss_graph_value like = ss_value_of(builder, x);
        int32_t noise = ss_emit_constant(builder, "aten.uniform_.default", like.numel, like.dtype);
        x = ss_emit_mul(builder, ss_whole_view(builder, x), ss_whole_view(builder, noise));
    }
    x = is_stacked(net) ? run_stacked_experts(net, experts, x)
                        : run_separate_experts(net, experts, x);
    return ss_exit_module(builder, SS_OPERANDS(x));
}
