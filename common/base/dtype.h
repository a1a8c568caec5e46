/* Element types. */
#ifndef SS_BASE_DTYPE_H
#define SS_BASE_DTYPE_H

#include <stdbool.h>
#include <stdint.h>

typedef enum ss_dtype {
    SS_NO_DTYPE,
    SS_FP32,
    SS_BF16,
    SS_FP16,
    SS_INT32,
    SS_INT64,
    SS_BOOL,
    SS_UINT8,
    /* The rest of what NCCL carries. */
    SS_INT8,
    SS_UINT32,
    SS_UINT64,
    SS_FP64,
    SS_FP8_E4M3,
    SS_FP8_E5M2,
    SS_DTYPE_COUNT
} ss_dtype;

uint64_t ss_dtype_bytes(ss_dtype dtype);          /* 0 for SS_NO_DTYPE */
const char *ss_dtype_name(ss_dtype dtype);        /* "bf16" */
const char *ss_dtype_torch_name(ss_dtype dtype);  /* "torch.bfloat16" */
const char *ss_dtype_scalar_name(ss_dtype dtype); /* "BFloat16", as in PyTorch's C++ messages */

static inline bool ss_dtype_is_real(ss_dtype dtype)
{
    return dtype == SS_FP32 || dtype == SS_BF16 || dtype == SS_FP16;
}

#endif
