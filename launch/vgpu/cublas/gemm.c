#include "launch/vgpu/cublas/gemm.h"

#include "launch/vgpu/core/work.h"

static ss_wire_dtype dtype_of(int type)
{
    switch (type) {
    case CUDA_R_32F:
    case CUDA_C_32F:
        return SS_WIRE_FP32;
    case CUDA_R_64F:
    case CUDA_C_64F:
        return SS_WIRE_FP64;
    case CUDA_R_16F:
    case CUDA_C_16F:
        return SS_WIRE_FP16;
    case CUDA_R_16BF:
        return SS_WIRE_BF16;
    case CUDA_R_8I:
        return SS_WIRE_INT8;
    case CUDA_R_32I:
        return SS_WIRE_INT32;
    case CUDA_R_8F_E5M2:
        return SS_WIRE_FP8_E5M2;
    default: /* the formats of fewer bits are timed as this */
        return SS_WIRE_FP8_E4M3;
    }
}

static bool uses_tf32(const ss_blas_gemm *gemm)
{
    return dtype_of(gemm->type) == SS_WIRE_FP32 && gemm->compute >= CUBLAS_COMPUTE_32F_FAST_16F &&
           gemm->compute <= CUBLAS_COMPUTE_32F_FAST_TF32 && ss_this_gpu()->sm.major >= 8;
}

int ss_blas_launch(cudaStream_t stream, ss_blas_gemm gemm)
{
    if (gemm.m < 0 || gemm.n < 0 || gemm.k < 0 || gemm.batch < 0 ||
        (unsigned)gemm.transa > CUBLAS_OP_C || (unsigned)gemm.transb > CUBLAS_OP_C)
        return CUBLAS_STATUS_INVALID_VALUE;
    ss_gemm_work work = {.m = gemm.m,
                         .n = gemm.n,
                         .k = gemm.k,
                         .batch = gemm.batch,
                         .transposes_a = gemm.transa != CUBLAS_OP_N,
                         .transposes_b = gemm.transb != CUBLAS_OP_N,
                         .is_complex = gemm.type >= CUDA_C_32F && gemm.type <= CUDA_C_16F,
                         .dtype = uses_tf32(&gemm) ? SS_WIRE_TF32 : dtype_of(gemm.type),
                         .out_dtype = dtype_of(gemm.out_type)};
    return ss_work_gemm(stream, work) ? CUBLAS_STATUS_EXECUTION_FAILED : 0;
}
