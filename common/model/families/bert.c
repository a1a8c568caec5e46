/* BERT. */
#include "common/model/families/architectures.h"
#include "common/model/families/attention.h"
#include "common/model/families/config.h"
#include "common/model/families/encoder.h"
#include "common/model/families/parts.h"

static void add_output(ss_net *net, const char *class_name, uint64_t in)
{
    const ss_encoder *own = net->own;
    ss_open_module(net->builder, "output", class_name);
    ss_add_linear(net, "dense", in, net->size.width, true);
    ss_add_layer_norm(net, "LayerNorm");
    ss_declare_dropout(net->builder, "dropout", own->dropout);
    ss_close_module(net->builder);
}

static void declare_block(ss_net *net, uint64_t index)
{
    (void)index;
    ss_builder *builder = net->builder;
    const ss_encoder *own = net->own;
    ss_open_module(builder, "attention", "BertAttention");
    ss_open_module(
        builder, "self",
        ss_attention_class(net, own->eager, SS_HF_BERT_ATTENTION_CLASSES, "SelfAttention"));
    ss_add_query_key_value(net, true);
    ss_declare_dropout(builder, "dropout", own->attention_dropout);
    ss_close_module(builder);
    add_output(net, "BertSelfOutput", net->size.width);
    ss_close_module(builder);
    ss_add_intermediate(net);
    add_output(net, "BertOutput", net->size.inner);
}

/* Returns the word embeddings. */
static int32_t declare_bare(ss_net *net, uint64_t token_types)
{
    ss_builder *builder = net->builder;
    const ss_encoder *own = net->own;
    const ss_sizes *size = &net->size;
    ss_open_module(builder, "embeddings", "BertEmbeddings");
    ss_declare_buffer(builder, "position_ids", SS_SHAPE(1, size->positions), SS_INT64, false);
    ss_declare_buffer(builder, "token_type_ids", SS_SHAPE(1, size->positions), SS_INT64, false);
    int32_t words =
        ss_declare_embedding(builder, "word_embeddings", NULL, size->vocab, size->width);
    ss_declare_embedding(builder, "position_embeddings", NULL, size->positions, size->width);
    ss_declare_embedding(builder, "token_type_embeddings", NULL, token_types, size->width);
    ss_add_layer_norm(net, "LayerNorm");
    ss_declare_dropout(builder, "dropout", own->dropout);
    ss_close_module(builder);
    ss_open_module(builder, "encoder", "BertEncoder");
    ss_add_blocks(net, "layer", "BertLayer", size->layers, declare_block);
    ss_close_module(builder);
    if (net->head != SS_HEAD_DEFAULT)
        ss_add_pooler(net, size->width);
    return words;
}

static void declare_predictions(ss_net *net, int32_t words)
{
    ss_builder *builder = net->builder;
    const ss_sizes *size = &net->size;
    ss_open_module(builder, "cls", "BertOnlyMLMHead");
    ss_open_module(builder, "predictions", "BertLMPredictionHead");
    int32_t bias = ss_declare_parameter(builder, "bias", SS_SHAPE(size->vocab));
    ss_open_module(builder, "transform", "BertPredictionHeadTransform");
    ss_add_linear(net, "dense", size->width, size->width, true);
    ss_add_activation(net, "transform_act_fn");
    ss_add_layer_norm(net, "LayerNorm");
    ss_close_module(builder);
    int32_t decoder = ss_add_linear(net, "decoder", size->width, size->vocab, true);
    if (net->tied)
        ss_declare_tie(builder, builder->layers.at[decoder].weight,
                       builder->layers.at[words].weight);
    if (net->tied || !ss_release_has(builder, SS_HF_TIES_BY_NAME))
        ss_declare_tie(builder, builder->layers.at[decoder].bias, bias);
    ss_close_module(builder);
    ss_close_module(builder);
}

static void declare(ss_net *net, uint64_t token_types, double classifier_dropout)
{
    ss_builder *builder = net->builder;
    ss_open_module(builder, "", net->class_name);
    if (net->head != SS_HEAD_NONE)
        ss_open_module(builder, "bert", net->model_class);
    int32_t words = declare_bare(net, token_types);
    if (net->head != SS_HEAD_NONE)
        ss_close_module(builder);
    if (net->head == SS_HEAD_DEFAULT)
        declare_predictions(net, words);
    if (net->head == SS_HEAD_CLASSIFIER) {
        ss_declare_dropout(builder, "dropout", classifier_dropout);
        ss_add_linear(net, "classifier", net->size.width, net->labels, true);
    }
    ss_close_module(builder);
}

static int32_t call_embeddings(ss_net *net, int32_t ids)
{
    ss_builder *builder = net->builder;
    ss_enter_child(builder, "embeddings", SS_OPERANDS(ids));
    int32_t words = ss_call_child(builder, "word_embeddings", ids);
    int32_t types = ss_emit_constant(builder, "token_type_ids", ss_tokens(net), SS_INT64);
    int32_t x = ss_emit_add(builder, words, ss_call_child(builder, "token_type_embeddings", types));
    x = ss_emit_add_in_place(builder, x,
                             ss_call_child(builder, "position_embeddings", ss_emit_positions(net)));
    return ss_exit_module(builder, SS_OPERANDS(SS_CHAIN(builder, x, "LayerNorm", "dropout")));
}

static int32_t call_output(ss_builder *builder, int32_t x, int32_t residual)
{
    x = ss_enter_child(builder, "output", SS_OPERANDS(x, residual));
    x = ss_emit_add(builder, SS_CHAIN(builder, x, "dense", "dropout"), residual);
    return ss_exit_module(builder, SS_OPERANDS(ss_call_child(builder, "LayerNorm", x)));
}

static int32_t call_self_attention(ss_net *net, int32_t x)
{
    ss_builder *builder = net->builder;
    const ss_encoder *own = net->own;
    x = ss_enter_child(builder, "self", SS_OPERANDS(x));
    int32_t q = ss_call_child(builder, "query", x);
    int32_t k = ss_call_child(builder, "key", x);
    ss_attention attention = ss_attention_of(net, q, k, ss_call_child(builder, "value", x));
    attention.eager = own->eager;
    attention.keeps_strides = true;
    attention.precision = SS_SOFTMAX_NARROW;
    attention.dropout = own->attention_dropout;
    if (ss_release_has(builder, SS_HF_BERT_ATTENTION_CLASSES))
        attention.dropout_module = "dropout";
    return ss_exit_module(builder, SS_OPERANDS(ss_emit_attention(net, &attention)));
}

static int32_t run_block(ss_net *net, int32_t x)
{
    ss_builder *builder = net->builder;
    x = ss_enter_child(builder, "attention", SS_OPERANDS(x));
    x = ss_exit_module(builder, SS_OPERANDS(call_output(builder, call_self_attention(net, x), x)));
    return call_output(builder, ss_call_intermediate(net, x), x);
}

/* Leave the bare model, and return its hidden states or, for a classifier, their pooled form. */
static int32_t finish_bare(ss_net *net, int32_t ids)
{
    ss_builder *builder = net->builder;
    int32_t x = ss_enter_child(builder, "encoder", SS_OPERANDS(call_embeddings(net, ids)));
    x = ss_exit_module(builder, SS_OPERANDS(ss_call_blocks(net, "layer", x, run_block)));
    int32_t pooled = net->head == SS_HEAD_DEFAULT ? SS_NONE : ss_call_pooler(net, x);
    return ss_exit_module(builder, net->head == SS_HEAD_CLASSIFIER ? SS_OPERANDS(pooled, x)
                                                                   : SS_OPERANDS(x, pooled));
}

static int32_t run_head(ss_net *net, int32_t x)
{
    ss_builder *builder = net->builder;
    if (net->head == SS_HEAD_CLASSIFIER)
        return ss_emit_class_loss(net, SS_CHAIN(builder, x, "dropout", "classifier"));
    x = ss_enter_child(builder, "cls", SS_OPERANDS(x));
    x = ss_enter_child(builder, "predictions", SS_OPERANDS(x));
    x = SS_SEQUENCE(builder, "transform", x, "dense", "transform_act_fn", "LayerNorm");
    x = ss_exit_module(builder, SS_OPERANDS(ss_emit_logits(net, ss_child(builder, "decoder"), x)));
    return ss_emit_token_loss(net, ss_exit_module(builder, SS_OPERANDS(x)), ss_tokens(net));
}

ss_status ss_build_bert(ss_net *net, ss_error *err)
{
    ss_builder *builder = net->builder;
    double classifier_dropout = ss_read_encoder(net, 0.1)->dropout;
    if (net->head == SS_HEAD_CLASSIFIER)
        classifier_dropout = ss_config_rate(net, "classifier_dropout", classifier_dropout);
    uint64_t token_types = ss_config_size(net, "type_vocab_size", 2);
    if (!ss_equal(ss_config_word(net, "position_embedding_type", "absolute"), "absolute"))
        ss_config_refuse(net, "position_embedding_type");
    ss_config_refuse(net, "is_decoder");
    ss_config_limit_length(net);
    SS_TRY(ss_config_finish(net, err));
    declare(net, token_types, classifier_dropout);
    SS_TRY(ss_end_declarations(builder, err));

    int32_t ids = ss_enter_root(net);
    if (net->head != SS_HEAD_NONE)
        ss_enter_child(builder, "bert", SS_OPERANDS(ids));
    int32_t x = finish_bare(net, ids);
    if (net->head != SS_HEAD_NONE)
        ss_exit_module(builder, SS_OPERANDS(run_head(net, x)));
    return SS_OK;
}
