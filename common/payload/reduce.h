/* NCCL's reductions on host memory, in an order that is always the same. */
#ifndef SS_PAYLOAD_REDUCE_H
#define SS_PAYLOAD_REDUCE_H

#include "common/base/dtype.h"
#include "common/machine/collective.h"

/* target[i] = the sources' element i, reduced in the order given. The target may be one of them.
 *  - Floating-point numbers are reduced in fp32, or fp64 if they are that, and rounded once. The
 *    8-bit ones saturate.
 *  - Integers wrap, and their average is that of the wrapped sum, rounded towards zero.
 *  - Of booleans, as in PyTorch, the product and the minimum are `and`, and the rest `or`. */
void ss_reduce_in_order(ss_dtype dtype, ss_reduction reduction, void *target,
                        const void *const *sources, uint32_t source_count, uint64_t count);

#endif
