/* Declaring the layers whose forward ss_call_module() emits. Each function opens and closes a
 * module, and returns it. */
#ifndef SS_MODEL_LAYERS_H
#define SS_MODEL_LAYERS_H

#include "common/model/builder.h"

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

#endif
