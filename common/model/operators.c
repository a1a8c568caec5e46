#include "common/model/operators.h"

#include "common/base/size.h"
#include "common/model/private.h"

static uint64_t bytes_of(const ss_builder *builder, int32_t value)
{
    return ss_numel_of(builder, value) * ss_dtype_bytes(ss_dtype_of(builder, value));
}

ss_step *ss_step_slice(const ss_builder *builder, ss_step *step, ss_view view)
{
    for (uint32_t i = 0; i < step->input_count; i++)
        if (step->inputs[i] == view.value && view.numel < ss_numel_of(builder, view.value))
            step->slices[i] += view.numel;
    return step;
}

static ss_step *emit_like(ss_builder *builder, const char *name, ss_view x)
{
    return ss_emit(builder, name, SS_OPERANDS(x.value), x.numel, ss_dtype_of(builder, x.value));
}

int32_t ss_emit_constant(ss_builder *builder, const char *name, uint64_t numel, ss_dtype dtype)
{
    return ss_emit(builder, name, SS_NO_OPERANDS, numel, dtype)->output;
}

int32_t ss_emit_unary(ss_builder *builder, const char *name, ss_view x)
{
    return emit_like(builder, name, x)->output;
}

int32_t ss_emit_scale(ss_builder *builder, int32_t x)
{
    return ss_emit_unary(builder, "aten.mul.Tensor", ss_view_of(builder, x));
}

static int32_t add_number(ss_builder *builder, int32_t x)
{
    ss_step *step = emit_like(builder, "aten.add.Tensor", ss_view_of(builder, x));
    step->shares_gradient = SS_INPUT_BIT(0);
    return step->output;
}

int32_t ss_emit_cast(ss_builder *builder, int32_t x, ss_dtype dtype)
{
    if (ss_dtype_of(builder, x) == dtype)
        return x;
    return ss_emit(builder, "aten._to_copy.default", SS_OPERANDS(x), ss_numel_of(builder, x), dtype)
        ->output;
}

int32_t ss_autocast_down(ss_builder *builder, int32_t x)
{
    ss_dtype dtype = builder->job->train.autocast;
    return dtype == SS_NO_DTYPE || x == SS_NONE ? x : ss_emit_cast(builder, x, dtype);
}

int32_t ss_autocast_up(ss_builder *builder, int32_t x)
{
    return builder->job->train.autocast == SS_NO_DTYPE ? x : ss_emit_cast(builder, x, SS_FP32);
}

int32_t ss_emit_dropout(ss_builder *builder, int32_t x, double rate)
{
    if (rate <= 0)
        return x;
    ss_step *step = emit_like(builder, "aten.native_dropout.default", ss_view_of(builder, x));
    step->extra = ss_new_value(builder, ss_numel_of(builder, x), SS_BOOL);
    ss_step_save(step, step->extra, SS_ANY_OPERAND);
    return step->output;
}

uint32_t ss_parts_of(const ss_builder *builder, int32_t x)
{
    return builder->hidden->origins.at[x].parts;
}

int32_t ss_emit_whole(ss_builder *builder, int32_t x)
{
    uint32_t parts = ss_parts_of(builder, x);
    if (parts == 1)
        return x;
    int32_t whole = ss_emit_unary(builder, "aten.cat.default",
                                  (ss_view){x, ss_mul(ss_numel_of(builder, x), parts)});
    builder->hidden->origins.at[whole].parts = 1;
    return whole;
}

static ss_dtype promote(const ss_builder *builder, int32_t a, int32_t b)
{
    return ss_dtype_of(builder, a) == ss_dtype_of(builder, b) ? ss_dtype_of(builder, a) : SS_FP32;
}

static bool fills(const ss_builder *builder, ss_view operand, int32_t output)
{
    return operand.numel == ss_numel_of(builder, output) &&
           ss_dtype_of(builder, operand.value) == ss_dtype_of(builder, output);
}

static int32_t share_gradient(const ss_builder *builder, ss_step *sum)
{
    for (uint32_t i = 0; i < sum->input_count; i++)
        if (fills(builder, ss_view_of(builder, sum->inputs[i]), sum->output))
            sum->shares_gradient |= (uint8_t)SS_INPUT_BIT(i);
    return sum->output;
}

int32_t ss_emit_add(ss_builder *builder, int32_t a, int32_t b)
{
    uint64_t numel = ss_max(ss_numel_of(builder, a), ss_numel_of(builder, b));
    return share_gradient(builder, ss_emit(builder, "aten.add.Tensor", SS_OPERANDS(a, b), numel,
                                           promote(builder, a, b)));
}

int32_t ss_emit_add_in_place(ss_builder *builder, int32_t a, int32_t b)
{
    ss_step *step = ss_emit(builder, "aten.add_.Tensor", SS_OPERANDS(a, b), ss_numel_of(builder, a),
                            ss_dtype_of(builder, a));
    step->in_place = true;
    builder->hidden->origins.at[step->output].parts = ss_parts_of(builder, a);
    return share_gradient(builder, step);
}

int32_t ss_emit_mul(ss_builder *builder, ss_view a, ss_view b)
{
    ss_step *step = ss_emit(builder, "aten.mul.Tensor", SS_OPERANDS(a.value, b.value),
                            ss_max(a.numel, b.numel), promote(builder, a.value, b.value));
    ss_step_save(step, a.value, SS_INPUT_BIT(1));
    ss_step_save(step, b.value, SS_INPUT_BIT(0));
    /* A gradient is first made like the output, and only then summed or cast to fit its operand. */
    const ss_view operands[] = {a, b};
    for (size_t i = 0; i < SS_COUNT(operands); i++) {
        ss_step_slice(builder, step, operands[i]);
        if (builder->hidden->origins.at[operands[i].value].learned &&
            !fills(builder, operands[i], step->output))
            step->backward_scratch += bytes_of(builder, step->output);
    }
    return step->output;
}

static int32_t multiply(ss_builder *builder, int32_t a, int32_t b)
{
    return ss_emit_mul(builder, ss_view_of(builder, a), ss_view_of(builder, b));
}

static ss_step *emit_saving_input(ss_builder *builder, const char *name, ss_view x)
{
    ss_step *step = emit_like(builder, name, x);
    ss_step_save(step, x.value, SS_ANY_OPERAND);
    return ss_step_slice(builder, step, x);
}

int32_t ss_emit_power(ss_builder *builder, int32_t x)
{
    x = ss_autocast_up(builder, x);
    ss_step *step = emit_saving_input(builder, "aten.pow.Tensor_Scalar", ss_view_of(builder, x));
    step->backward_scratch = 2 * bytes_of(builder, x); /* the lower power, and its multiple */
    return step->output;
}

int32_t ss_emit_saving_output(ss_builder *builder, const char *name, ss_view x)
{
    ss_step *step = emit_like(builder, name, x);
    ss_step_save(step, step->output, SS_ANY_OPERAND);
    return step->output;
}

int32_t ss_emit_softmax(ss_builder *builder, int32_t x)
{
    x = ss_autocast_up(builder, x);
    return ss_emit_saving_output(builder, "aten._softmax.default", ss_view_of(builder, x));
}

static int32_t emit_tanh(ss_builder *builder, int32_t x)
{
    return ss_emit_saving_output(builder, "aten.tanh.default", ss_view_of(builder, x));
}

int32_t ss_emit_soft_cap(ss_builder *builder, int32_t x)
{
    return ss_emit_scale(builder, emit_tanh(builder, ss_emit_scale(builder, x)));
}

/* 0.5 x (1 + tanh(c (x + d x^3))) */
static int32_t emit_gelu_new(ss_builder *builder, int32_t x)
{
    int32_t half = ss_emit_scale(builder, x);
    int32_t sum = ss_emit_add(builder, x, ss_emit_scale(builder, ss_emit_power(builder, x)));
    int32_t gate = add_number(builder, emit_tanh(builder, ss_emit_scale(builder, sum)));
    return multiply(builder, half, gate);
}

/* 0.5 x (1 + tanh(c x (1 + d x x))) */
static int32_t emit_gelu_fast(ss_builder *builder, int32_t x)
{
    int32_t half = ss_emit_scale(builder, x);
    int32_t scaled = ss_emit_scale(builder, x);
    int32_t factor = add_number(builder, multiply(builder, ss_emit_scale(builder, x), x));
    int32_t gate = add_number(builder, emit_tanh(builder, multiply(builder, scaled, factor)));
    return multiply(builder, half, gate);
}

static int32_t emit_quick_gelu(ss_builder *builder, int32_t x)
{
    ss_view scaled = ss_view_of(builder, ss_emit_scale(builder, x));
    return multiply(builder, x, ss_emit_saving_output(builder, "aten.sigmoid.default", scaled));
}

int32_t ss_emit_activation(ss_builder *builder, ss_activation activation, ss_view x)
{
    if (activation == SS_ACT_SILU)
        return emit_saving_input(builder, "aten.silu.default", x)->output;
    if (activation == SS_ACT_RELU)
        return ss_emit_saving_output(builder, "aten.relu.default", x);
    if (activation == SS_ACT_TANH)
        return ss_emit_saving_output(builder, "aten.tanh.default", x);
    if (activation == SS_ACT_GELU || builder->job->train.tuned_kernels)
        return emit_saving_input(builder, "aten.gelu.default", x)->output;
    int32_t whole = x.numel == ss_numel_of(builder, x.value)
                        ? x.value
                        : ss_emit_unary(builder, "aten.clone.default", x);
    if (activation == SS_ACT_GELU_NEW)
        return emit_gelu_new(builder, whole);
    return activation == SS_ACT_GELU_FAST ? emit_gelu_fast(builder, whole)
                                          : emit_quick_gelu(builder, whole);
}

int32_t ss_emit_fused_gate(ss_builder *builder, ss_view gate, ss_view up)
{
    int32_t other = up.value == gate.value ? SS_NONE : up.value;
    ss_step *step = ss_emit(builder, "fused.gated_activation", SS_OPERANDS(gate.value, other),
                            ss_max(gate.numel, up.numel), promote(builder, gate.value, up.value));
    ss_step_save(step, gate.value, SS_ANY_OPERAND);
    ss_step_save(step, other, SS_ANY_OPERAND);
    return step->output;
}

static void make_product(ss_step *step, ss_product product)
{
    step->work = SS_WORK_GEMM;
    step->product = product;
    step->flops =
        2 * (double)product.m * (double)product.n * (double)product.k * (double)product.batch;
}

int32_t ss_emit_matmul(ss_builder *builder, int32_t a, int32_t b, ss_product product)
{
    a = ss_autocast_down(builder, a);
    b = ss_emit_cast(builder, b, ss_dtype_of(builder, a));
    ss_step *step =
        ss_emit(builder, "aten.bmm.default", SS_OPERANDS(a, b),
                ss_mul(ss_mul(product.m, product.n), product.batch), ss_dtype_of(builder, a));
    make_product(step, product);
    ss_step_save(step, a, SS_INPUT_BIT(1));
    ss_step_save(step, b, SS_INPUT_BIT(0));
    if (a != b) {
        ss_step_slice(builder, step, (ss_view){a, ss_mul(product.m * product.k, product.batch)});
        ss_step_slice(builder, step, (ss_view){b, ss_mul(product.k * product.n, product.batch)});
    }
    return step->output;
}

/* Autocast's copy of a weight. It keeps those of trainable fp32 leaves until forward ends, and
 * FSDP1's views of a flat parameter are no leaves. */
static int32_t cast_weight(ss_builder *builder, int32_t parameter, ss_dtype dtype)
{
    if (parameter == SS_NONE)
        return SS_NONE;
    const ss_tensor *tensor = &builder->model->parameters.at[parameter];
    ss_step *step = ss_emit(builder, "aten._to_copy.default", SS_NO_OPERANDS, tensor->numel, dtype);
    ss_step_use(step, parameter);
    if (tensor->trainable && ss_compute_dtype(builder, parameter) == SS_FP32 &&
        builder->job->parallel.api != SS_FSDP1)
        SS_PUSH(builder->arena, builder->hidden->cached_casts, step->output);
    return step->output;
}

static ss_step *project_in(ss_builder *builder, ss_dtype dtype, int32_t x, int32_t weight,
                           int32_t bias, ss_product product, uint64_t numel)
{
    const char *name = bias == SS_NONE ? "aten.mm.default" : "aten.addmm.default";
    ss_dtype stored = ss_compute_dtype(builder, weight);
    x = ss_emit_cast(builder, x, dtype);

    ss_step *step;
    if (stored == dtype) {
        step = ss_emit(builder, name, SS_OPERANDS(x), numel, dtype);
        ss_step_use(step, weight);
        ss_step_use(step, bias);
        step->last_weight_first = bias != SS_NONE;
        ss_step_save(step, x, SS_WEIGHT_BIT(0));
    } else {
        int32_t matrix = cast_weight(builder, weight, dtype);
        int32_t offset = cast_weight(builder, bias, dtype);
        step = ss_emit(builder, name, SS_OPERANDS(x, matrix, offset), numel, dtype);
        ss_step_save(step, x, SS_INPUT_BIT(1));
        ss_step_save(step, matrix, SS_INPUT_BIT(0));
    }
    make_product(step, product);
    /* Selective checkpointing keeps every other product of a block, from the first. */
    step->kept_by_selective = builder->hidden->block_products++ % 2 == 0;
    builder->hidden->origins.at[step->output] = (ss_value_origin){.parts = 1, .learned = true};
    return step;
}

ss_step *ss_emit_projection(ss_builder *builder, int32_t x, int32_t weight, int32_t bias,
                            ss_product product, uint64_t numel)
{
    ss_dtype autocast = builder->job->train.autocast;
    ss_dtype dtype = autocast ? autocast : ss_compute_dtype(builder, weight);
    if (!autocast && ss_dtype_of(builder, x) != dtype)
        ss_assume(builder, "Where a layer's input and weight differ in dtype, the input is cast.");
    return project_in(builder, dtype, x, weight, bias, product, numel);
}

int32_t ss_emit_grouped_product(ss_builder *builder, int32_t x, int32_t weight, uint64_t rows)
{
    const uint64_t *dims = builder->model->parameters.at[weight].shape.dims;
    ss_product product = {ss_div_up(rows, dims[0]), dims[1], dims[2], dims[0]};
    ss_step *step = project_in(builder, ss_compute_dtype(builder, weight), x, weight, SS_NONE,
                               product, ss_mul(rows, dims[1]));
    step->name = "aten._grouped_mm.default";
    return step->output;
}

int32_t ss_emit_linear(ss_builder *builder, int32_t module, int32_t x, uint64_t chunks)
{
    const ss_layer *layer = &builder->layers.at[module];
    ss_split split = builder->model->modules.at[module].split;
    uint32_t size = builder->job->parallel.tensor.size;
    if (split != SS_ROWWISE)
        x = ss_emit_whole(builder, x);
    bool takes_slice = split == SS_ROWWISE && ss_parts_of(builder, x) == 1;
    uint64_t rows = ss_max(1, ss_numel_of(builder, x) / layer->in / (takes_slice ? size : 1));
    uint64_t chunk_rows = ss_div_up(rows, chunks);
    ss_product product = {chunk_rows, layer->out, layer->in, ss_div_up(rows, chunk_rows)};
    int32_t y = ss_emit_projection(builder, x, layer->weight, layer->bias, product,
                                   ss_mul(chunk_rows, layer->out))
                    ->output;
    builder->hidden->origins.at[y].parts = split == SS_COLWISE ? size : 1;
    return y;
}
