/* Rotary position embeddings, and the buffers that attention layers keep. */
#ifndef SS_MODEL_FAMILIES_ROTARY_H
#define SS_MODEL_FAMILIES_ROTARY_H

#include "common/model/families/attention.h"

typedef struct ss_rotary {
    int32_t cos, sin;
} ss_rotary;

/* `tables` is the dtype of the cosine and sine buffers in releases that have them. */
void ss_add_rotary(ss_net *net, const char *name, uint64_t width, ss_dtype tables);
void ss_add_frequencies(ss_net *net, const char *prefix, uint64_t width);
void ss_add_mask_buffers(ss_net *net);

ss_rotary ss_emit_angles(ss_net *net, uint64_t width, ss_dtype dtype);
ss_rotary ss_call_rotary(ss_net *net, const char *name, int32_t x, uint64_t width);

/* Turn the first `width` elements of each head. `rejoins`: the rest is concatenated again. */
void ss_emit_rotation(ss_net *net, ss_attention *attention, ss_rotary rotary, uint64_t width,
                      bool rejoins);

#endif
