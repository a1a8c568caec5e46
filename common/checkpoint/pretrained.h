/* `model.weights`: safetensors files from anywhere, matched to the model's names as transformers
 * matches them. */
#ifndef SS_CHECKPOINT_PRETRAINED_H
#define SS_CHECKPOINT_PRETRAINED_H

#include "common/checkpoint/source.h"

typedef struct ss_pretrained {
    ss_source source;
    ss_stored *by_parameter; /* empty for an adapter that the files lack */
} ss_pretrained;

/* Collective. `path` is a file, an index or a folder. Close `source` even after a failure. */
ss_status ss_pretrained_open(ss_arena *arena, ss_pretrained *pretrained, const char *path,
                             const ss_model *model, const ss_peers *peers, ss_error *err);

#endif
