/* Gated feed-forward layers, and mixtures of them. */
#ifndef SS_MODEL_MLP_H
#define SS_MODEL_MLP_H

#include "common/model/families/net.h"

/* activation(gate(x)) * up(x), given the names of three children of the current module. */
int32_t ss_emit_gated(ss_builder *builder, int32_t x, const char *gate, const char *activation,
                      const char *up);

/* The same, where one projection has given both halves. */
int32_t ss_emit_gated_halves(ss_builder *builder, int32_t both, const char *activation);

typedef struct ss_experts {
    uint64_t count, per_token;
    bool jitters;
} ss_experts;

ss_experts ss_read_experts(ss_net *net);

/* The mixture, as a child of the current block. */
void ss_add_experts(ss_net *net, const ss_experts *experts);
int32_t ss_call_experts(ss_net *net, const ss_experts *experts, int32_t x);

#endif
