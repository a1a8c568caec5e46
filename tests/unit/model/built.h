/* Building a model from a test's text, and looking at its graph. */
#ifndef SS_TESTS_MODEL_BUILT_H
#define SS_TESTS_MODEL_BUILT_H

#include "common/model/build.h"
#include "tests/unit/harness.h"

/* Two blocks of width 64 with 4 heads and 2 key-value heads, on 2 sequences of 8 tokens. */
#define SMALL_LLAMA                                                                                \
    "model:\n"                                                                                     \
    "  config:\n"                                                                                  \
    "    model_type: llama\n"                                                                      \
    "    hidden_size: 64\n"                                                                        \
    "    intermediate_size: 96\n"                                                                  \
    "    num_hidden_layers: 2\n"                                                                   \
    "    num_attention_heads: 4\n"                                                                 \
    "    num_key_value_heads: 2\n"                                                                 \
    "    vocab_size: 200\n"                                                                        \
    "cluster: {gpu: H100, gpus_per_node: 4}\n"                                                     \
    "train: {batch: 2, seq_len: 8}\n"                                                              \
    "transformers: 4.52.3\n"

/* `settings` holds arguments of --set, one a line, or is NULL. The test fails unless the model is
 * built and its graph is sound. */
const ss_model *built_model(const char *scenario, const char *settings);

/* The message with which a valid scenario's model is refused. */
const char *model_refusal(const char *scenario, const char *settings);

const ss_tensor *parameter_named(const ss_model *model, const char *name);
const ss_module *module_named(const ss_model *model, const char *name);

/* The first operator of this name that runs directly in a module, or NULL. */
const ss_graph_node *operator_in(const ss_model *model, const char *module, const char *name);

uint64_t saved_bytes(const ss_model *model); /* kept for backward when forward ends */
double forward_flops(const ss_model *model);

#endif
