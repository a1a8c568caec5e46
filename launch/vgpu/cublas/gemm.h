/* A GEMM as cuBLAS and cuBLASLt are asked for it. */
#ifndef SS_VGPU_CUBLAS_GEMM_H
#define SS_VGPU_CUBLAS_GEMM_H

#include "launch/vgpu/api/cublas.h"

typedef struct ss_blas_gemm {
    int transa, transb;
    int64_t m, n, k, batch;
    int type, out_type, compute;
} ss_blas_gemm;

/* Gives cuBLAS's status. */
int ss_blas_launch(cudaStream_t stream, ss_blas_gemm gemm);

#endif
