/* What a front end (a family, or a printed tree) builds a model with. It works in two passes:
 *
 *   1. Declare the modules in tree order, the root first, then call ss_end_declarations().
 *   2. Emit one forward pass.
 *
 * The builder applies the job's extra parameters, adapters, splits, ties, dtypes, trainable set and
 * devices, so no front end does. Functions that return no status keep their first failure in the
 * builder and stay safe to call; a loop whose length the user sets must test `status`. */
#ifndef SS_MODEL_BUILDER_H
#define SS_MODEL_BUILDER_H

#include "common/model/model.h"

#define SS_MAX_MODULES 150000
#define SS_MAX_MODEL_BYTES (UINT64_C(1) << 50)

#define SS_SHAPE(...)                                                                              \
    ((ss_shape){sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t), {__VA_ARGS__}})

typedef enum ss_layer_kind {
    SS_LAYER_OTHER, /* the front end emits its forward */
    SS_LAYER_LINEAR,
    SS_LAYER_ADAPTED, /* a linear layer inside peft's LoRA wrapper */
    SS_LAYER_EMBEDDING,
    SS_LAYER_LAYER_NORM,
    SS_LAYER_RMS_NORM,
    SS_LAYER_DROPOUT,
    SS_LAYER_ACTIVATION,
} ss_layer_kind;

/* What the builder knows of a module beyond ss_module. */
typedef struct ss_layer {
    ss_layer_kind kind;
    const char *local_name;
    int32_t weight, bias;  /* its own parameters of these names, or SS_NONE */
    int32_t first, extras; /* its own parameters are [first, end); the job added [extras, end) */
    int32_t end;
    uint64_t in, out; /* widths on one rank */
    double rate;      /* dropout's */
    int variant;      /* an ss_activation or an ss_norm_style; an embedding's: whether it scales */
} ss_layer;

typedef struct ss_builder {
    ss_arena *arena;
    const ss_job *job;
    ss_model *model;
    ss_status status;
    ss_error error;
    SS_VEC(ss_layer) layers;   /* one for each module */
    int32_t current;           /* the module being declared, or the innermost one running */
    struct ss_private *hidden; /* of no use to front ends */
} ss_builder;

/* Keep a failure, unless there is one already. */
void ss_builder_fail(ss_builder *builder, ss_position at, const char *format, ...) SS_PRINTF(3, 4);
ss_status ss_builder_status(const ss_builder *builder, ss_error *err); /* report that failure */

/* Add a sentence to the model's assumptions, once. */
void ss_assume(ss_builder *builder, const char *format, ...) SS_PRINTF(2, 3);

/* Declaring. Names are local ("q_proj", "0"; "" for the root) and are copied; class names must live
 * as long as the arena. Indices returned stay valid. */

/* Open a child of the current module. Set `is_container` and `is_block` on it directly. */
int32_t ss_open_module(ss_builder *builder, const char *name, const char *class_name);
void ss_close_module(ss_builder *builder);

/* The current module's own tensors, which must come before its first child. If
 * `model.extra_parameters` has this name, its shape is taken instead. */
int32_t ss_declare_parameter(ss_builder *builder, const char *name, ss_shape shape);
void ss_declare_buffer(ss_builder *builder, const char *name, ss_shape shape, ss_dtype dtype,
                       bool persistent);

/* Make two parameters of equal shape one tensor. */
void ss_declare_tie(ss_builder *builder, int32_t parameter, int32_t other);

/* A second name for an earlier module that has no children. */
int32_t ss_declare_alias(ss_builder *builder, const char *name, int32_t module);

/* Layers whose forward ss_call_module() emits. Each opens and closes a module, and returns it. */

typedef struct ss_linear {
    uint64_t in, out;
    bool bias;
    bool transposed;        /* the weight is [in, out], as in transformers' Conv1D */
    const char *class_name; /* NULL: "Linear" */
} ss_linear;

typedef enum ss_norm_style {
    SS_NORM_LLAMA, /* normalise in fp32, cast back, scale */
    SS_NORM_GEMMA, /* normalise and scale in fp32, cast back */
    SS_NORM_T5,    /* only the variance is taken in fp32 */
} ss_norm_style;

typedef enum ss_activation {
    SS_ACT_SILU,
    SS_ACT_GELU,     /* one kernel, which saves its input */
    SS_ACT_RELU,     /* saves its output */
    SS_ACT_TANH,     /* saves its output */
    SS_ACT_GELU_NEW, /* written out of simple operators */
    SS_ACT_GELU_FAST,
    SS_ACT_QUICK_GELU,
} ss_activation;

/* LoRA and the tensor-parallel plan can select these. */
int32_t ss_declare_linear(ss_builder *builder, const char *name, ss_linear linear);
int32_t ss_declare_embedding(ss_builder *builder, const char *name, const char *class_name,
                             uint64_t rows, uint64_t width);
int32_t ss_declare_scaled_embedding(ss_builder *builder, const char *name, const char *class_name,
                                    uint64_t rows, uint64_t width); /* Gemma's */
int32_t ss_declare_layer_norm(ss_builder *builder, const char *name, uint64_t width, bool weight,
                              bool bias);
int32_t ss_declare_rms_norm(ss_builder *builder, const char *name, const char *class_name,
                            uint64_t width, ss_norm_style style);
int32_t ss_declare_dropout(ss_builder *builder, const char *name, double rate);
int32_t ss_declare_activation(ss_builder *builder, const char *name, const char *class_name,
                              ss_activation activation);

/* After the root is closed: apply the job's settings, and report any failure so far. */
ss_status ss_end_declarations(ss_builder *builder, ss_error *err);

/* Emitting. A value is an index into the graph's values. */

ss_value ss_value_of(const ss_builder *builder, int32_t value);
int32_t ss_new_value(ss_builder *builder, uint64_t numel, ss_dtype dtype);

/* The dtype that a parameter has while the model runs; for SS_NONE, that of `model.dtype`. */
ss_dtype ss_compute_dtype(const ss_builder *builder, int32_t parameter);

/* The operands of a step; entries that are SS_NONE are dropped. */
typedef struct ss_operands {
    uint32_t count;
    int32_t at[SS_STEP_INPUTS];
} ss_operands;
#define SS_OPERANDS(...)                                                                           \
    ((ss_operands){sizeof((int32_t[]){__VA_ARGS__}) / sizeof(int32_t), {__VA_ARGS__}})
#define SS_NO_OPERANDS ((ss_operands){0})

/* Call and leave a module. Each returns the main value to go on with, which is a new one where the
 * job's extra parameters were mixed in. Containers are not entered. */
int32_t ss_enter(ss_builder *builder, int32_t module, ss_operands inputs);
int32_t ss_exit(ss_builder *builder, ss_operands results);
void ss_hold(ss_builder *builder, ss_operands values);

/* Append an elementwise operator with a new output. The caller may amend the step until the next
 * one is emitted. */
ss_step *ss_emit(ss_builder *builder, const char *name, ss_operands inputs, uint64_t numel,
                 ss_dtype dtype);
void ss_step_use(ss_step *step, int32_t parameter); /* SS_NONE is ignored */
void ss_step_save(ss_step *step, int32_t value, unsigned needed_by);

/* Enter a layer, emit its operators and leave it. A linear layer or a norm takes any whole number
 * of rows of its input width, an embedding any number of ids. */
int32_t ss_call_module(ss_builder *builder, int32_t module, int32_t input);

/* The module at a dotted path below the current one, or SS_NONE. */
int32_t ss_child(const ss_builder *builder, const char *path);
int32_t ss_call_child(ss_builder *builder, const char *path, int32_t input);
int32_t ss_enter_child(ss_builder *builder, const char *path, ss_operands inputs);

static inline bool ss_release_has(const ss_builder *builder, ss_rule rule)
{
    return ss_rule_holds(&builder->job->releases, rule);
}

#endif
