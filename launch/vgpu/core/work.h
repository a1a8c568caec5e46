/* Kernels, which are timed and not run. Results are CUDA's statuses. */
#ifndef SS_VGPU_CORE_WORK_H
#define SS_VGPU_CORE_WORK_H

#include "launch/vgpu/core/streams.h"

/* In cuBLAS's terms, which are column-major: c[m x n] = a[m x k] b[k x n]. */
typedef struct ss_gemm_work {
    int64_t m, n, k, batch;
    bool transposes_a, transposes_b, is_complex;
    ss_wire_dtype dtype, out_dtype;
} ss_gemm_work;

int ss_work_kernel(cudaStream_t stream);
int ss_work_gemm(cudaStream_t stream, ss_gemm_work gemm);

/* Submits the launches of the thread's open operator, which what comes next must follow. */
void ss_work_flush(void);

/* The same, and then ss_stream_submit(). */
void ss_work_submit(cudaStream_t stream, ss_record record);

#endif
