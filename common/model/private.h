/* What the builder's own files share, and front ends do not see. */
#ifndef SS_MODEL_PRIVATE_H
#define SS_MODEL_PRIVATE_H

#include "common/model/builder.h"

typedef struct ss_value_origin {
    uint32_t parts; /* the value is one of this many tensor-parallel slices of its last dimension */
    bool learned;   /* some parameter feeds it */
} ss_value_origin;

typedef struct ss_module_frame {
    int32_t caller;
    ss_operands arguments;
} ss_module_frame;

struct ss_private {
    /* Declaring. The flags say which entries of the job's lists have found a use. */
    bool sealed; /* the current module has all its own parameters */
    bool *used_extras, *used_targets, *used_splits;
    const char **extra_globs, **extra_names; /* each extra parameter's name, cut at its last dot */
    ss_indices adapters;                     /* LoRA's parameters */

    /* Emitting. */
    SS_VEC(ss_value_origin) origins; /* one for each value */
    SS_VEC(ss_module_frame) frames;
    ss_indices cached_casts; /* weights that autocast keeps until forward ends */
    int32_t unmixed;         /* extra parameters that have met no activation yet, or SS_NONE */
    uint32_t block_products; /* linear layers run since the current block was entered */
};

void ss_builder_start(ss_builder *builder, ss_arena *arena, const ss_job *job);

uint64_t ss_shape_numel(const ss_shape *shape); /* stops at UINT64_MAX */

/* The dotted name of a child or tensor of the current module. */
const char *ss_full_name(const ss_builder *builder, const char *name);

#endif
