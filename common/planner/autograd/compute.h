/* What the clock and the reports must agree on about a plan's products. */
#ifndef SS_PLANNER_AUTOGRAD_COMPUTE_H
#define SS_PLANNER_AUTOGRAD_COMPUTE_H

#include "common/base/dtype.h"
#include "common/machine/gpu.h"

/* Otherwise a product goes at the GPU's fp32 rate. */
static inline bool ss_uses_tensor_cores(const ss_gpu *gpu, ss_dtype dtype)
{
    return dtype == SS_FP16 || (dtype == SS_BF16 && gpu->has_bf16);
}

#endif
