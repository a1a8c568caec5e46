/* A model that is being built from a Hugging Face config: what the families share. */
#ifndef SS_MODEL_FAMILIES_NET_H
#define SS_MODEL_FAMILIES_NET_H

#include "common/base/text.h"
#include "common/model/call.h"
#include "common/model/settings.h"

#define SS_MAX_LAYERS 10000

typedef struct ss_net ss_net;

/* In a family's defaults, 0 means "derived from the others". */
typedef struct ss_sizes {
    uint64_t vocab, width, inner, layers, heads, kv_heads, head_dim, positions, window;
} ss_sizes;

/* A family's own spellings of the common keys. NULL: the usual one. */
typedef struct ss_spellings {
    const char *width, *inner, *layers, *heads, *head_dim, *positions, *activation;
} ss_spellings;

/* How a Llama-like family differs from the plainest one. */
enum {
    SS_QKV_BIAS = 1 << 0,
    SS_ATTENTION_BIAS_KEY = 1 << 1, /* the config may give all four projections a bias */
    SS_MLP_BIAS_KEY = 1 << 2,
    SS_HEAD_NORMS = 1 << 3,    /* queries and keys are normalised */
    SS_GEMMA_SCALING = 1 << 4, /* embeddings are scaled, and norms work in fp32 throughout */
    SS_OUTPUT_NORMS = 1 << 5,  /* a norm follows each branch too; logits may be capped */
    SS_LOCAL_ROTARY = 1 << 6,  /* sliding layers have rotary frequencies of their own */
    SS_FUSED_LINEARS = 1 << 7, /* qkv_proj and gate_up_proj, with dropout after each branch */
    SS_EXPERTS = 1 << 8,
    SS_WINDOW = 1 << 9,         /* the config may give a sliding window */
    SS_WINDOW_SWITCH = 1 << 10, /* which counts only with use_sliding_window */
    SS_ROTARY_TABLES = 1 << 11, /* cosines and sines stayed buffers longer than elsewhere */
    SS_SHARED_ROTARY = 1 << 12, /* the model had a rotary module while its blocks still did */
    SS_LLAMA_LIKE = 1 << 13,    /* it is one: the config may give key-value heads and their size */
};

typedef struct ss_family {
    const char *model_type;
    const char *prefix; /* of its class names */
    ss_status (*build)(ss_net *net, ss_error *err);
    ss_sizes defaults;
    const char *activation;
    unsigned traits;
    bool tied;
    ss_spellings keys;
    const char *model_prefix; /* of the bare model's class; NULL: `prefix` */
    const char *head_suffix;  /* of the default class; NULL: "ForCausalLM" */
    double logit_cap, score_cap;
} ss_family;

typedef enum ss_head { SS_HEAD_DEFAULT, SS_HEAD_NONE, SS_HEAD_CLASSIFIER } ss_head;

/* One model being built. */
struct ss_net {
    ss_builder *builder;
    const ss_family *family;
    const ss_node *config;
    ss_strings defaulted; /* "key value" for each default taken */
    ss_head head;
    const char *class_name, *model_class; /* the root's, and the bare model's */
    ss_sizes size;
    uint64_t batch, length, labels;
    bool tied;
    ss_activation activation;
    const char *activation_class;
    void *own; /* the family's further state */
};

#endif
