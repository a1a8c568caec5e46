#include "common/model/tree_leaves.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/size.h"
#include "common/model/tree_arguments.h"

#define MAX_RECURRENT_LAYERS 1024

typedef struct reader {
    ss_arena *arena;
    const ss_printed *node, *before;
    uint64_t width;
    ss_arguments arguments;
    int variant; /* from the table */
    ss_leaf leaf;
} reader;

/* Returns the parameter's index, or SS_NONE if it is not `present`. */
static int32_t add_parameter(reader *r, bool present, const char *name, ss_shape shape)
{
    if (!present)
        return SS_NONE;
    SS_PUSH(r->arena, r->leaf.parameters, (ss_leaf_tensor){.name = name, .shape = shape});
    return (int32_t)r->leaf.parameters.count - 1;
}

static void add_elementwise(reader *r, const char *name, uint64_t width, int32_t weight,
                            int32_t bias)
{
    SS_PUSH(r->arena, r->leaf.ops, (ss_leaf_op){name, width, width, weight, bias, {0}});
}

/* `repeats` is the number of [in x out] matrices in the weight. */
static void add_gemm(reader *r, uint64_t in, uint64_t out, uint64_t repeats, int32_t weight,
                     int32_t bias)
{
    SS_PUSH(r->arena, r->leaf.ops,
            (ss_leaf_op){NULL, in, out, weight, bias, {0, out, in, repeats}});
}

static bool flag(reader *r, const char *key, bool fallback)
{
    return ss_argument_flag(&r->arguments, key, fallback);
}

static uint64_t size_at(reader *r, size_t position, const char *key)
{
    return ss_argument_size(&r->arguments, position, key, 0);
}

static uint64_t size_or(reader *r, const char *key, uint64_t fallback)
{
    return ss_argument_size(&r->arguments, SS_BY_KEY_ONLY, key, fallback);
}

static void set_linear(reader *r, uint64_t in, uint64_t out, bool bias, bool transposed)
{
    int32_t weight =
        add_parameter(r, true, "weight", transposed ? SS_SHAPE(in, out) : SS_SHAPE(out, in));
    add_gemm(r, in, out, 1, weight, add_parameter(r, bias, "bias", SS_SHAPE(out)));
    r->leaf.kind = SS_LAYER_LINEAR;
    r->leaf.variant = transposed;
    r->leaf.width = in;
}

static void read_linear(reader *r)
{
    uint64_t in = size_at(r, 0, "in_features");
    uint64_t out = size_at(r, 1, "out_features");
    set_linear(r, in, out, flag(r, "bias", true), false);
}

/* Older transformers print a bare "Conv1D()"; GPT-2's names then tell the shape. */
static void read_gpt2_linear(reader *r)
{
    const char *name = r->node->name;
    r->leaf.unsized = !r->arguments.items.count && ss_starts_with(name, "c_");
    if (!r->leaf.unsized) {
        uint64_t out = size_at(r, 0, "nf");
        set_linear(r, size_at(r, 1, "nx"), out, true, true);
        return;
    }
    uint64_t in = r->before && ss_equal(r->before->name, "c_fc") ? 4 : 1;
    uint64_t out = ss_equal(name, "c_attn") ? 3 : 1;
    if (ss_equal(name, "c_fc"))
        out = 4;
    set_linear(r, ss_mul(in, r->width), ss_mul(out, r->width), true, true);
    r->leaf.guess = "Each Conv1D() is taken to have GPT-2's shape: c_attn gives 3 times the width, "
                    "and c_fc 4 times.";
}

static void read_bilinear(reader *r)
{
    uint64_t in = size_at(r, 0, "in1_features");
    uint64_t other = size_at(r, 1, "in2_features");
    uint64_t out = size_at(r, 2, "out_features");
    int32_t weight = add_parameter(r, true, "weight", SS_SHAPE(out, in, other));
    add_gemm(r, in, out, other, weight,
             add_parameter(r, flag(r, "bias", true), "bias", SS_SHAPE(out)));
}

static void read_embedding(reader *r)
{
    uint64_t rows = size_at(r, 0, "num_embeddings");
    uint64_t width = size_at(r, 1, "embedding_dim");
    int32_t weight = add_parameter(r, true, "weight", SS_SHAPE(rows, width));
    SS_PUSH(r->arena, r->leaf.ops,
            (ss_leaf_op){"aten.embedding.default", 1, width, weight, SS_NONE, {0}});
    r->leaf.kind = SS_LAYER_EMBEDDING;
    r->leaf.width = width;
}

/* One GEMM for each group and each position in the kernel. The variant: is it transposed? */
static void read_convolution(reader *r)
{
    uint64_t in = size_at(r, 0, "in_channels");
    uint64_t out = size_at(r, 1, "out_channels");
    ss_shape kernel = ss_argument_shape(&r->arguments, 2, "kernel_size");
    uint64_t groups = size_or(r, "groups", 1);
    if (kernel.rank > 3 || in % groups || out % groups) {
        r->arguments.lacking = kernel.rank > 3 ? "kernel_size" : "groups";
        return;
    }
    ss_shape shape = r->variant ? SS_SHAPE(in, out / groups) : SS_SHAPE(out, in / groups);
    for (uint32_t i = 0; i < kernel.rank; i++)
        shape.dims[shape.rank++] = kernel.dims[i];
    int32_t weight = add_parameter(r, true, "weight", shape);
    int32_t bias = add_parameter(r, flag(r, "bias", true), "bias", SS_SHAPE(out));
    ss_gemm gemm = {0, out / groups, in / groups, ss_mul(groups, ss_shape_numel(&kernel))};
    SS_PUSH(r->arena, r->leaf.ops, (ss_leaf_op){NULL, in, out, weight, bias, gemm});
    r->leaf.width = out;
}

static void set_norm(reader *r, const char *op, ss_shape shape, bool has_weight, bool has_bias)
{
    int32_t weight = add_parameter(r, has_weight, "weight", shape);
    int32_t bias = add_parameter(r, has_weight && has_bias, "bias", shape);
    r->leaf.width = ss_shape_numel(&shape);
    add_elementwise(r, op, r->leaf.width, weight, bias);
}

static ss_shape normalized_shape(reader *r)
{
    static const char *const keys[] = {"normalized_shape", "hidden_size", "dim"};
    for (size_t i = 0; i < SS_COUNT(keys); i++) {
        if (ss_argument_text(&r->arguments, 0, keys[i]))
            return ss_argument_shape(&r->arguments, 0, keys[i]);
    }
    r->leaf.unsized = true;
    return SS_SHAPE(r->width);
}

static void read_layer_norm(reader *r)
{
    ss_shape shape = normalized_shape(r);
    bool affine = flag(r, "elementwise_affine", true);
    set_norm(r, "aten.native_layer_norm.default", shape, affine, flag(r, "bias", true));
    if (shape.rank == 1)
        r->leaf.kind = SS_LAYER_LAYER_NORM;
    if (affine && !ss_argument_text(&r->arguments, SS_BY_KEY_ONLY, "bias"))
        r->leaf.guess = "Each LayerNorm is taken to have a bias unless it prints bias=False.";
}

static void read_rms_norm(reader *r)
{
    ss_shape shape = normalized_shape(r);
    bool affine = flag(r, "elementwise_affine", true);
    set_norm(r, "aten.rms_norm.default", shape, affine, false);
    if (shape.rank == 1 && affine)
        r->leaf.kind = SS_LAYER_RMS_NORM;
    r->leaf.variant = r->variant;
}

static void read_group_norm(reader *r)
{
    set_norm(r, "aten.native_group_norm.default", SS_SHAPE(size_at(r, 1, "num_channels")),
             flag(r, "affine", true), flag(r, "bias", true));
}

static void add_buffers(reader *r, const char *first, const char *second, ss_shape shape)
{
    SS_PUSH(r->arena, r->leaf.buffers, (ss_leaf_tensor){.name = first, .shape = shape});
    SS_PUSH(r->arena, r->leaf.buffers, (ss_leaf_tensor){.name = second, .shape = shape});
}

/* The variant is the default of both flags: true for BatchNorm, false for InstanceNorm. */
static void read_batch_norm(reader *r)
{
    ss_shape shape = SS_SHAPE(size_at(r, 0, "num_features"));
    set_norm(r, "aten.native_batch_norm.default", shape, flag(r, "affine", r->variant),
             flag(r, "bias", true));
    if (flag(r, "track_running_stats", r->variant)) {
        add_buffers(r, "running_mean", "running_var", shape);
        SS_PUSH(r->arena, r->leaf.buffers,
                (ss_leaf_tensor){.name = "num_batches_tracked", .is_counter = true});
    }
}

static void read_frozen_batch_norm(reader *r)
{
    ss_shape shape = SS_SHAPE(size_at(r, 0, "num_features"));
    set_norm(r, "aten.mul.Tensor", shape, false, false);
    add_buffers(r, "weight", "bias", shape);
    add_buffers(r, "running_mean", "running_var", shape);
}

static void read_prelu(reader *r)
{
    ss_shape shape = SS_SHAPE(size_at(r, 0, "num_parameters"));
    add_elementwise(r, "aten.prelu.default", 0, add_parameter(r, true, "weight", shape), SS_NONE);
}

typedef struct cell {
    uint64_t in, hidden;
    uint64_t state; /* the width that it passes on: less than `hidden` under a projection */
    bool bias;
} cell;

/* The variant is the number of gates. */
static void add_cell(reader *r, const cell *c, const char *suffix)
{
    uint64_t gates = (uint64_t)r->variant * c->hidden;
    ss_arena *arena = r->arena;
    int32_t ih =
        add_parameter(r, true, ss_format(arena, "weight_ih%s", suffix), SS_SHAPE(gates, c->in));
    int32_t hh =
        add_parameter(r, true, ss_format(arena, "weight_hh%s", suffix), SS_SHAPE(gates, c->state));
    add_gemm(r, c->in, gates, 1, ih,
             add_parameter(r, c->bias, ss_format(arena, "bias_ih%s", suffix), SS_SHAPE(gates)));
    add_gemm(r, c->state, gates, 1, hh,
             add_parameter(r, c->bias, ss_format(arena, "bias_hh%s", suffix), SS_SHAPE(gates)));
    if (c->state != c->hidden)
        add_gemm(r, c->hidden, c->state, 1,
                 add_parameter(r, true, ss_format(arena, "weight_hr%s", suffix),
                               SS_SHAPE(c->state, c->hidden)),
                 SS_NONE);
}

static cell read_first_cell(reader *r)
{
    cell c = {.in = size_at(r, 0, "input_size")};
    c.hidden = size_at(r, 1, "hidden_size");
    c.state = size_or(r, "proj_size", c.hidden);
    c.bias = flag(r, "bias", true);
    return c;
}

static void read_cell(reader *r)
{
    cell c = read_first_cell(r);
    add_cell(r, &c, "");
}

static void read_recurrent(reader *r)
{
    cell c = read_first_cell(r);
    uint64_t layers = size_or(r, "num_layers", 1);
    bool both_ways = flag(r, "bidirectional", false);
    if (layers > MAX_RECURRENT_LAYERS)
        r->arguments.lacking = "num_layers";
    for (uint64_t layer = 0; layer < layers && !r->arguments.lacking; layer++) {
        add_cell(r, &c, ss_format(r->arena, "_l%" PRIu64, layer));
        if (both_ways)
            add_cell(r, &c, ss_format(r->arena, "_l%" PRIu64 "_reverse", layer));
        c.in = both_ways ? 2 * c.state : c.state;
    }
}

/* It prints nothing but out_proj, which has its width and its choice of bias. */
static void read_attention(reader *r)
{
    if (r->node->children.count != 1 || !ss_equal(r->node->children.at[0]->name, "out_proj")) {
        r->arguments.lacking = "out_proj";
        return;
    }
    r->arguments = ss_arguments_split(r->arena, r->node->children.at[0]->arguments);
    uint64_t width = size_at(r, 0, "in_features");
    int32_t weight = add_parameter(r, true, "in_proj_weight", SS_SHAPE(3 * width, width));
    add_gemm(r, width, 3 * width, 1, weight,
             add_parameter(r, flag(r, "bias", true), "in_proj_bias", SS_SHAPE(3 * width)));
    r->leaf.guess = "Each MultiheadAttention is taken to have keys and values as wide as its "
                    "queries, and no bias_k or bias_v.";
}

static void read_dropout(reader *r)
{
    r->leaf.rate = ss_argument_rate(&r->arguments, 0, "p");
    r->leaf.kind = SS_LAYER_DROPOUT;
}

static void read_activation(reader *r)
{
    r->leaf.variant = r->variant;
    r->leaf.kind = SS_LAYER_ACTIVATION;
}

static void read_view(reader *r)
{
    (void)r;
}

static void read_weightless(reader *r)
{
    add_elementwise(r, "aten.mul.Tensor", 0, SS_NONE, SS_NONE);
}

typedef struct known_class {
    const char *names; /* globs, with a space after each */
    void (*read)(reader *r);
    int variant;
    const char *like; /* set if a class whose name merely ends in one of these is taken for it */
} known_class;

static const known_class known_classes[] = {
#include "common/model/tree_classes.def"
};

static const char quantised_classes[] =
    "*Linear4bit *Linear8bitLt *LinearNF4 *LinearFP4 *Embedding4bit *Embedding8bit *QuantLinear* "
    "WQLinear* QLinear *HQQLinear *BitLinear *F[Pp]8Linear *Int[48]*Linear *LinearInt[48] "
    "EetqLinear *QuantizedLinear* *QuantizedConv* QuantizedEmbedding* DynamicQuantized* ";

/* Does one of `globs`, each with `before` put in front of it, match? */
static bool matches(const char *globs, const char *before, const char *name)
{
    char glob[64];
    size_t start = strlen(before);
    memcpy(glob, before, start + 1);
    while (*globs) {
        size_t length = strcspn(globs, " ");
        SS_INVARIANT(start + length < sizeof glob && globs[length]);
        memcpy(glob + start, globs, length);
        glob[start + length] = '\0';
        if (ss_glob_matches(glob, name))
            return true;
        globs += length + 1;
    }
    return false;
}

static const known_class *find_class(const reader *r, ss_leaf_match *match_out)
{
    *match_out = SS_LEAF_EXACT;
    for (size_t i = 0; i < SS_COUNT(known_classes); i++) {
        if (matches(known_classes[i].names, "", r->node->class_name))
            return &known_classes[i];
    }
    *match_out = SS_LEAF_ALIKE;
    for (size_t i = 0; i < SS_COUNT(known_classes); i++) {
        if (known_classes[i].like && matches(known_classes[i].names, "*", r->node->class_name))
            return &known_classes[i];
    }
    return ss_argument_text(&r->arguments, SS_BY_KEY_ONLY, "in_features") ? known_classes : NULL;
}

/* Users name modules of their own "Embedding" or "LSTM" too: these print children or nothing. */
static bool is_namesake(const reader *r)
{
    return r->arguments.lacking ? r->node->children.count || !*r->node->arguments
                                : r->leaf.unsized && r->node->children.count;
}

ss_status ss_leaf_describe(ss_arena *arena, const ss_printed *node, const ss_printed *before,
                           uint64_t width, ss_leaf *leaf_out, ss_error *err)
{
    reader r = {arena, node, before, width, ss_arguments_split(arena, node->arguments), 0, {0}};
    const char *weight = ss_argument_text(&r.arguments, SS_BY_KEY_ONLY, "weight");
    if (matches(quantised_classes, "", node->class_name) ||
        (weight && ss_glob_matches("?*Tensor(*", weight)))
        return ss_fail_at(err, node->at,
                          "this %s is quantised, which is not modelled; print the model before it "
                          "is quantised",
                          node->class_name);

    const known_class *known = find_class(&r, &r.leaf.match);
    if (known) {
        r.variant = known->variant;
        r.leaf.like = known->like;
        known->read(&r);
    }
    if (!known || is_namesake(&r) || (r.arguments.lacking && r.leaf.match == SS_LEAF_ALIKE)) {
        r.leaf = (ss_leaf){.match = SS_LEAF_UNKNOWN};
        if (!node->children.count)
            read_weightless(&r);
    } else if (r.arguments.lacking) {
        return ss_fail_at(err, node->at,
                          "this %s has no valid '%s'; give its line as PyTorch printed it",
                          node->class_name, r.arguments.lacking);
    }
    if (ss_starts_with(node->class_name, "Lazy") && r.arguments.lacking)
        return ss_fail_at(err, node->at,
                          "this %s has no sizes yet; print the model after one forward pass",
                          node->class_name);

    SS_EACH (parameter, node->parameters) {
        ss_shape shape = {0};
        if (!ss_parse_shape(parameter->size, &shape))
            return ss_fail_at(err, parameter->at, "expected up to %d sizes above 0, as in '3x4'",
                              SS_MAX_DIMS);
        add_elementwise(&r, "aten.mul.Tensor", 0, add_parameter(&r, true, parameter->name, shape),
                        SS_NONE);
    }
    if (node->parameters.count || node->children.count)
        r.leaf.kind = SS_LAYER_OTHER;
    *leaf_out = r.leaf;
    return SS_OK;
}
