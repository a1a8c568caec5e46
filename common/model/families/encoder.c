#include "common/model/families/encoder.h"

#include "common/model/families/attention.h"
#include "common/model/families/config.h"
#include "common/model/families/parts.h"

ss_encoder *ss_read_encoder(ss_net *net, double dropout)
{
    ss_encoder *own = SS_NEW(net->builder->arena, ss_encoder, 1);
    net->own = own;
    own->eager = ss_is_eager(net, true);
    own->dropout = ss_config_rate(net, "hidden_dropout_prob", dropout);
    own->attention_dropout = ss_config_rate(net, "attention_probs_dropout_prob", dropout);
    ss_config_read_activation(net);
    ss_config_refuse(net, "chunk_size_feed_forward");
    return own;
}

void ss_add_query_key_value(ss_net *net, bool bias)
{
    ss_add_linear(net, "query", net->size.width, net->size.width, bias);
    ss_add_linear(net, "key", net->size.width, net->size.width, bias);
    ss_add_linear(net, "value", net->size.width, net->size.width, bias);
}

void ss_add_intermediate(ss_net *net)
{
    ss_open_module(net->builder, "intermediate", ss_class_name(net, "Intermediate"));
    ss_add_linear(net, "dense", net->size.width, net->size.inner, true);
    ss_add_activation(net, "intermediate_act_fn");
    ss_close_module(net->builder);
}

int32_t ss_call_intermediate(ss_net *net, int32_t x)
{
    return SS_SEQUENCE(net->builder, "intermediate", x, "dense", "intermediate_act_fn");
}

void ss_add_pooler(ss_net *net, uint64_t width)
{
    ss_open_module(net->builder, "pooler", ss_class_name(net, "Pooler"));
    ss_add_linear(net, "dense", net->size.width, width, true);
    ss_declare_activation(net->builder, "activation", "Tanh", SS_ACT_TANH);
    ss_close_module(net->builder);
}

int32_t ss_call_pooler(ss_net *net, int32_t x)
{
    ss_builder *builder = net->builder;
    x = ss_emit_first_token(net, ss_enter_child(builder, "pooler", SS_OPERANDS(x)));
    return ss_exit_module(builder, SS_OPERANDS(SS_CHAIN(builder, x, "dense", "activation")));
}

int32_t ss_call_blocks(ss_net *net, const char *list, int32_t x,
                       int32_t (*forward)(ss_net *net, int32_t x))
{
    ss_builder *builder = net->builder;
    int32_t blocks = ss_child(builder, list);
    SS_EACH_CHILD(block, builder, blocks)
    x = ss_exit_module(builder,
                       SS_OPERANDS(forward(net, ss_enter_module(builder, block, SS_OPERANDS(x)))));
    return x;
}
