#include "common/model/families/rotary.h"

#include "common/model/families/parts.h"

void ss_add_frequencies(ss_net *net, const char *prefix, uint64_t width)
{
    ss_builder *builder = net->builder;
    ss_shape shape = SS_SHAPE(ss_div_up(width, 2));
    ss_declare_buffer(builder, ss_format(builder->arena, "%sinv_freq", prefix), shape, SS_FP32,
                      false);
    if (ss_release_has(builder, SS_HF_ROTARY_KEEPS_ORIGINAL))
        ss_declare_buffer(builder, ss_format(builder->arena, "%soriginal_inv_freq", prefix), shape,
                          SS_FP32, false);
}

void ss_add_rotary(ss_net *net, const char *name, uint64_t width, ss_dtype tables)
{
    ss_builder *builder = net->builder;
    ss_open_module(builder, name, ss_class_name(net, "RotaryEmbedding"));
    ss_add_frequencies(net, "", width);
    if (ss_release_has(builder, net->family->traits & SS_ROTARY_TABLES ? SS_HF_SOME_ROTARY_TABLES
                                                                       : SS_HF_ALL_ROTARY_TABLES)) {
        ss_declare_buffer(builder, "cos_cached", SS_SHAPE(net->size.positions, width), tables,
                          false);
        ss_declare_buffer(builder, "sin_cached", SS_SHAPE(net->size.positions, width), tables,
                          false);
    }
    ss_close_module(builder);
}

void ss_add_mask_buffers(ss_net *net)
{
    ss_builder *builder = net->builder;
    uint64_t positions = net->size.positions;
    ss_declare_buffer(builder, "bias", SS_SHAPE(1, 1, positions, positions), SS_BOOL, false);
    ss_declare_buffer(builder, "masked_bias", (ss_shape){0}, builder->model->spec->dtype, false);
}

ss_rotary ss_emit_angles(ss_net *net, uint64_t width, ss_dtype dtype)
{
    uint64_t numel = ss_mul(net->length, width);
    int32_t cos = ss_emit_constant(net->builder, "aten.cos.default", numel, dtype);
    return (ss_rotary){cos, ss_emit_constant(net->builder, "aten.sin.default", numel, dtype)};
}

ss_rotary ss_call_rotary(ss_net *net, const char *name, int32_t x, uint64_t width)
{
    ss_enter_child(net->builder, name, SS_OPERANDS(x));
    ss_rotary rotary = ss_emit_angles(net, width, ss_dtype_of(net->builder, x));
    rotary.cos = ss_exit_module(net->builder, SS_OPERANDS(rotary.cos, rotary.sin));
    return rotary;
}

static ss_value_view concatenate(ss_builder *builder, int32_t first, int32_t second, uint64_t numel)
{
    ss_graph_node *node = ss_emit(builder, "aten.cat.default", SS_OPERANDS(first, second), numel,
                                  ss_dtype_of(builder, first));
    ss_graph_slice(builder, node,
                   (ss_value_view){second, ss_max(1, numel - ss_numel_of(builder, first))});
    return ss_whole_view(builder, node->output);
}

static ss_heads rotate_fused(ss_builder *builder, ss_heads x, ss_rotary rotary)
{
    ss_graph_node *node =
        ss_emit(builder, "fused.rotary", SS_OPERANDS(x.view.value, rotary.cos, rotary.sin),
                x.view.numel, ss_dtype_of(builder, x.view.value));
    ss_graph_save(node, rotary.cos, SS_ANY_OPERAND);
    ss_graph_save(node, rotary.sin, SS_ANY_OPERAND);
    return (ss_heads){ss_whole_view(builder, node->output), false};
}

/* x cos + cat(-second half, first half) sin */
static ss_heads rotate(ss_net *net, ss_heads x, ss_rotary rotary, uint64_t width, bool rejoins)
{
    ss_builder *builder = net->builder;
    if (builder->job->train.tuned_kernels)
        return rotate_fused(builder, x, rotary);
    ss_value_view turned = {x.view.value, ss_max(1, x.view.numel / net->size.head_dim * width)};
    int32_t first = ss_emit_mul(builder, turned, ss_whole_view(builder, rotary.cos));
    ss_value_view half = {turned.value, ss_div_up(turned.numel, 2)};
    ss_graph_node *negation = ss_emit(builder, "aten.neg.default", SS_OPERANDS(half.value),
                                      half.numel, ss_dtype_of(builder, half.value));
    ss_value_view swapped = concatenate(builder, ss_graph_slice(builder, negation, half)->output,
                                        turned.value, turned.numel);
    int32_t sum = ss_emit_add(builder, first,
                              ss_emit_mul(builder, swapped, ss_whole_view(builder, rotary.sin)));
    if (!rejoins)
        return (ss_heads){ss_whole_view(builder, sum), false};
    return (ss_heads){concatenate(builder, sum, x.view.value, x.view.numel), true};
}

void ss_emit_rotation(ss_net *net, ss_attention *attention, ss_rotary rotary, uint64_t width,
                      bool rejoins)
{
    ss_operands unturned = SS_OPERANDS(attention->q.view.value, attention->k.view.value);
    attention->q = rotate(net, attention->q, rotary, width, rejoins);
    attention->k = rotate(net, attention->k, rotary, width, rejoins);
    ss_hold(net->builder, unturned);
}
