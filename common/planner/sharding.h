/* How each API lays weights out, and in which dtypes it moves them. */
#ifndef SS_PLANNER_SHARDING_H
#define SS_PLANNER_SHARDING_H

#include "common/planner/layout.h"
#include "common/planner/units.h"

/* The points at which a weight and its gradient are rounded. */
typedef struct ss_precision {
    ss_dtype stored;
    ss_dtype gathered;    /* on the way to the other ranks */
    ss_dtype compute;     /* in the layers, and of a fresh gradient */
    ss_dtype accumulated; /* of gradients that wait under no_sync */
    ss_dtype reduced;
    ss_dtype moments; /* SS_NO_DTYPE if the optimizer has none */
} ss_precision;

ss_precision ss_weight_precision(const ss_job *job, const ss_model *model, const ss_units *units,
                                 int32_t weight);

uint32_t ss_data_ranks(const ss_job *job); /* that each have a batch of their own */
bool ss_is_hybrid(const ss_job *job);
bool ss_keeps_units_gathered(const ss_job *job); /* from forward to backward */

/* FSDP1's flat parameter (FlatParamHandle in torch/distributed/fsdp/_flat_param.py). */
ss_layout ss_flat_layout(ss_arena *arena, const ss_job *job, const ss_model *model,
                         const ss_unit *unit);

/* FSDP2: each weight is cut along dimension 0, which is padded to a multiple of the parts. */
ss_layout ss_rows_layout(ss_arena *arena, const ss_model *model, const int32_t *weights,
                         size_t count, uint32_t parts);

#endif
