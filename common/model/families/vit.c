/* ViT. Its sequence is an image's patches and a class token, whatever train.seq_len says. */
#include <inttypes.h>

#include "common/model/families/architectures.h"
#include "common/model/families/attention.h"
#include "common/model/families/config.h"
#include "common/model/families/encoder.h"
#include "common/model/families/parts.h"

typedef struct vit {
    ss_encoder encoder;
    bool qkv_bias;
    bool flat; /* blocks hold attention and an MLP directly, and the model holds the blocks */
    uint64_t image, patch, channels, patches, pooled_width;
} vit;

static void add_output(ss_net *net, const char *class_name, uint64_t in)
{
    const vit *own = net->own;
    ss_open_module(net->builder, "output", class_name);
    ss_add_linear(net, "dense", in, net->size.width, true);
    ss_declare_dropout(net->builder, "dropout", own->encoder.dropout);
    ss_close_module(net->builder);
}

static void add_norms(ss_net *net)
{
    ss_add_layer_norm(net, "layernorm_before");
    ss_add_layer_norm(net, "layernorm_after");
}

static void declare_nested_block(ss_net *net, uint64_t index)
{
    (void)index;
    ss_builder *builder = net->builder;
    const vit *own = net->own;
    bool eager = own->encoder.eager;
    ss_open_module(builder, "attention",
                   ss_attention_class(net, eager, SS_HF_ATTENTION_CLASSES, "Attention"));
    ss_open_module(builder, "attention",
                   ss_attention_class(net, eager, SS_HF_ATTENTION_CLASSES, "SelfAttention"));
    ss_add_query_key_value(net, own->qkv_bias);
    if (ss_release_has(builder, SS_HF_ATTENTION_CLASSES))
        ss_declare_dropout(builder, "dropout", own->encoder.attention_dropout);
    ss_close_module(builder);
    add_output(net, "ViTSelfOutput", net->size.width);
    ss_close_module(builder);
    ss_add_intermediate(net);
    add_output(net, "ViTOutput", net->size.inner);
    add_norms(net);
}

static void declare_flat_block(ss_net *net, uint64_t index)
{
    (void)index;
    ss_builder *builder = net->builder;
    const vit *own = net->own;
    uint64_t width = net->size.width;
    ss_open_module(builder, "attention", "ViTAttention");
    ss_add_linear(net, "q_proj", width, width, own->qkv_bias);
    ss_add_linear(net, "k_proj", width, width, own->qkv_bias);
    ss_add_linear(net, "v_proj", width, width, own->qkv_bias);
    ss_add_linear(net, "o_proj", width, width, true);
    ss_close_module(builder);
    add_norms(net);
    ss_open_module(builder, "mlp", "ViTMLP");
    ss_add_activation(net, "activation_fn");
    ss_add_linear(net, "fc1", width, net->size.inner, true);
    ss_add_linear(net, "fc2", net->size.inner, width, true);
    ss_close_module(builder);
    ss_declare_dropout(builder, "dropout", own->encoder.dropout);
}

static void declare_embeddings(ss_net *net)
{
    ss_builder *builder = net->builder;
    const vit *own = net->own;
    uint64_t width = net->size.width;
    ss_open_module(builder, "embeddings", "ViTEmbeddings");
    ss_declare_parameter(builder, "cls_token", SS_SHAPE(1, 1, width));
    ss_declare_parameter(builder, "position_embeddings", SS_SHAPE(1, net->length, width));
    ss_open_module(builder, "patch_embeddings", "ViTPatchEmbeddings");
    ss_open_module(builder, "projection", "Conv2d");
    ss_declare_parameter(builder, "weight", SS_SHAPE(width, own->channels, own->patch, own->patch));
    ss_declare_parameter(builder, "bias", SS_SHAPE(width));
    ss_close_module(builder);
    ss_close_module(builder);
    ss_declare_dropout(builder, "dropout", own->encoder.dropout);
    ss_close_module(builder);
}

static void declare(ss_net *net)
{
    ss_builder *builder = net->builder;
    const vit *own = net->own;
    ss_open_module(builder, "", net->class_name);
    if (net->head != SS_HEAD_NONE)
        ss_open_module(builder, "vit", net->model_class);
    declare_embeddings(net);
    if (own->flat) {
        ss_add_blocks(net, "layers", "ViTLayer", net->size.layers, declare_flat_block);
    } else {
        ss_open_module(builder, "encoder", "ViTEncoder");
        ss_add_blocks(net, "layer", "ViTLayer", net->size.layers, declare_nested_block);
        ss_close_module(builder);
    }
    ss_add_layer_norm(net, "layernorm");
    if (net->head == SS_HEAD_NONE) {
        ss_add_pooler(net, own->pooled_width);
    } else {
        ss_close_module(builder);
        ss_add_linear(net, "classifier", net->size.width, net->labels, true);
    }
    ss_close_module(builder);
}

/* Patches do not overlap, so the convolution is one GEMM. */
static int32_t call_patches(ss_net *net, int32_t pixels)
{
    ss_builder *builder = net->builder;
    const vit *own = net->own;
    pixels = ss_enter_child(builder, "patch_embeddings", SS_OPERANDS(pixels));
    pixels = ss_enter_child(builder, "projection", SS_OPERANDS(pixels));
    const ss_layer *layer = &builder->layers.at[builder->current];
    ss_gemm gemm = {ss_mul(net->batch, own->patches), net->size.width,
                    own->channels * own->patch * own->patch, 1};
    ss_graph_node *node = ss_emit_projection(builder, pixels, layer->weight, layer->bias, gemm,
                                             ss_mul(gemm.m, gemm.n));
    node->name = "aten.convolution.default";
    node->last_weight_first = false;
    return ss_exit_module(builder, SS_OPERANDS(ss_exit_module(builder, SS_OPERANDS(node->output))));
}

static int32_t join_parameter(ss_net *net, const char *name, int32_t x, int32_t parameter)
{
    ss_builder *builder = net->builder;
    ss_dtype dtype = ss_compute_dtype(builder, parameter);
    ss_graph_node *node =
        ss_emit(builder, name, SS_OPERANDS(x), ss_mul(ss_tokens(net), net->size.width),
                dtype == ss_dtype_of(builder, x) ? dtype : SS_FP32);
    ss_graph_use(node, parameter);
    return node->output;
}

static int32_t call_embeddings(ss_net *net, int32_t pixels)
{
    ss_builder *builder = net->builder;
    pixels = ss_enter_child(builder, "embeddings", SS_OPERANDS(pixels));
    int32_t class_token = builder->layers.at[builder->current].first;
    int32_t x = join_parameter(net, "aten.cat.default", call_patches(net, pixels), class_token);
    x = join_parameter(net, "aten.add.Tensor", x, class_token + 1);
    return ss_exit_module(builder, SS_OPERANDS(ss_call_child(builder, "dropout", x)));
}

static int32_t attend(ss_net *net, int32_t q, int32_t k, int32_t v)
{
    const vit *own = net->own;
    ss_attention attention = ss_attention_of(net, q, k, v);
    attention.eager = own->encoder.eager;
    attention.dropout = own->encoder.attention_dropout;
    if (ss_release_has(net->builder, SS_HF_ATTENTION_CLASSES)) {
        attention.dropout_module = "dropout";
        attention.precision = SS_SOFTMAX_NARROW;
    }
    return ss_emit_attention(net, &attention);
}

static int32_t call_nested_attention(ss_net *net, int32_t x)
{
    ss_builder *builder = net->builder;
    bool query_first = ss_release_has(builder, SS_HF_ATTENTION_CLASSES);
    x = ss_enter_child(builder, "attention", SS_OPERANDS(x));
    int32_t y = ss_enter_child(builder, "attention", SS_OPERANDS(x));
    int32_t q = query_first ? ss_call_child(builder, "query", y) : SS_NONE;
    int32_t k = ss_call_child(builder, "key", y);
    int32_t v = ss_call_child(builder, "value", y);
    if (!query_first)
        q = ss_call_child(builder, "query", y);
    y = ss_exit_module(builder, SS_OPERANDS(attend(net, q, k, v)));
    y = ss_enter_child(builder, "output", SS_OPERANDS(y, x));
    y = ss_exit_module(builder, SS_OPERANDS(SS_CHAIN(builder, y, "dense", "dropout")));
    return ss_exit_module(builder, SS_OPERANDS(y));
}

static int32_t run_nested_block(ss_net *net, int32_t x)
{
    ss_builder *builder = net->builder;
    int32_t attended = call_nested_attention(net, ss_call_child(builder, "layernorm_before", x));
    x = ss_emit_add(builder, attended, x);
    int32_t y = ss_call_intermediate(net, ss_call_child(builder, "layernorm_after", x));
    y = ss_enter_child(builder, "output", SS_OPERANDS(y, x));
    y = ss_exit_module(
        builder, SS_OPERANDS(ss_emit_add(builder, SS_CHAIN(builder, y, "dense", "dropout"), x)));
    ss_hold(builder, SS_OPERANDS(attended));
    return y;
}

static int32_t run_flat_block(ss_net *net, int32_t x)
{
    ss_builder *builder = net->builder;
    int32_t y = ss_enter_child(builder, "attention",
                               SS_OPERANDS(ss_call_child(builder, "layernorm_before", x)));
    int32_t q = ss_call_child(builder, "q_proj", y);
    int32_t k = ss_call_child(builder, "k_proj", y);
    y = attend(net, q, k, ss_call_child(builder, "v_proj", y));
    y = ss_exit_module(builder, SS_OPERANDS(ss_call_child(builder, "o_proj", y)));
    x = ss_emit_add(builder, ss_call_child(builder, "dropout", y), x);
    y = SS_SEQUENCE(builder, "mlp", ss_call_child(builder, "layernorm_after", x), "fc1",
                    "activation_fn", "fc2");
    return ss_emit_add(builder, ss_call_child(builder, "dropout", y), x);
}

static int32_t run_bare(ss_net *net, int32_t pixels)
{
    ss_builder *builder = net->builder;
    const vit *own = net->own;
    int32_t x =
        call_embeddings(net, ss_emit_cast(builder, pixels, ss_compute_dtype(builder, SS_NONE)));
    if (own->flat) {
        x = ss_call_blocks(net, "layers", x, run_flat_block);
    } else {
        x = ss_enter_child(builder, "encoder", SS_OPERANDS(x));
        x = ss_exit_module(builder, SS_OPERANDS(ss_call_blocks(net, "layer", x, run_nested_block)));
    }
    return ss_call_child(builder, "layernorm", x);
}

static void run(ss_net *net)
{
    ss_builder *builder = net->builder;
    const vit *own = net->own;
    uint64_t numel = ss_mul(ss_mul(net->batch, own->channels), own->image * own->image);
    int32_t x = ss_enter_module(
        builder, 0, SS_OPERANDS(ss_emit_constant(builder, "pixel_values", numel, SS_FP32)));
    if (net->head == SS_HEAD_NONE) {
        x = run_bare(net, x);
        ss_exit_module(builder, SS_OPERANDS(x, ss_call_pooler(net, x)));
        return;
    }
    x = ss_exit_module(builder,
                       SS_OPERANDS(run_bare(net, ss_enter_child(builder, "vit", SS_OPERANDS(x)))));
    x = ss_call_child(builder, "classifier", ss_emit_first_token(net, x));
    ss_exit_module(builder, SS_OPERANDS(ss_emit_class_loss(net, x)));
}

ss_status ss_build_vit(ss_net *net, ss_error *err)
{
    vit *own = SS_NEW(net->builder->arena, vit, 1);
    own->encoder = *ss_read_encoder(net, 0);
    net->own = own;
    own->flat = ss_release_has(net->builder, SS_HF_FLAT_VIT);
    own->qkv_bias = ss_config_flag(net, "qkv_bias", true);
    own->image = ss_config_size(net, "image_size", 224);
    own->patch = ss_config_size(net, "patch_size", 16);
    own->channels = ss_config_size(net, "num_channels", 3);
    if (own->patch > own->image)
        ss_builder_fail(net->builder, ss_config_position(net, "patch_size"),
                        "a patch of %" PRIu64 " does not fit an image of %" PRIu64
                        "; lower patch_size",
                        own->patch, own->image);
    own->patches = (own->image / own->patch) * (own->image / own->patch);
    net->length = own->patches + 1;
    if (net->head == SS_HEAD_NONE)
        own->pooled_width = ss_config_size(net, "pooler_output_size", net->size.width);
    else
        ss_config_read_labels(net);
    SS_TRY(ss_config_finish(net, err));
    declare(net);
    SS_TRY(ss_end_declarations(net->builder, err));
    run(net);
    return SS_OK;
}
