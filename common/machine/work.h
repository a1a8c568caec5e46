/* What a kernel does, as far as its cost goes. */
#ifndef SS_MACHINE_WORK_H
#define SS_MACHINE_WORK_H

#include "common/base/dtype.h"
#include "common/machine/gpu.h"

typedef enum ss_work {
    SS_WORK_ELEMENTWISE, /* bound by memory: its cost is the bytes of its operands */
    SS_WORK_GEMM,
    SS_WORK_ATTENTION, /* a fused kernel */
    SS_WORK_COUNT
} ss_work;

/* Otherwise a GEMM goes at the GPU's fp32 rate. */
static inline bool ss_uses_tensor_cores(const ss_gpu *gpu, ss_dtype dtype)
{
    bool is_fp8 = dtype == SS_FP8_E4M3 || dtype == SS_FP8_E5M2;
    return dtype == SS_FP16 || is_fp8 || (dtype == SS_BF16 && gpu->has_bf16);
}

#endif
