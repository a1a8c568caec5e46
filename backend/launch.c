#include "backend/launch.h"

#include <limits.h>

#include "backend/kernels.h"
#include "common/base/size.h"

/* Several waves of blocks, so that a collective's kernel finds room before a long pass ends. */
#define BLOCKS_PER_MULTIPROCESSOR 32
#define MOST_SWEEPS 16 /* for one operator; more would only read the cache */
#define OPERANDS 3     /* of an SS_OP_COMPUTE */

ss_status ss_launch_preload(ss_error *err)
{
    struct cudaFuncAttributes attributes;
    for (ss_kernel_kind kind = SS_KERNEL_FILL; kind < SS_KERNEL_KINDS; kind++)
        SS_TRY(SS_CUDA(cudaFuncGetAttributes, &attributes, ss_pass_entry(kind)));
    return SS_CUDA(cudaFuncGetAttributes, &attributes, ss_stand_in_entry());
}

static ss_status launch(cudaStream_t stream, const void *entry, void *argument,
                        uint64_t wanted_threads, ss_error *err)
{
    uint64_t most_blocks = (uint64_t)ss_here()->multiprocessors * BLOCKS_PER_MULTIPROCESSOR;
    uint64_t blocks = ss_min(ss_div_up(wanted_threads, SS_BLOCK_THREADS), most_blocks);
    dim3 grid = {(unsigned)blocks, 1, 1};
    dim3 block = {SS_BLOCK_THREADS, 1, 1};
    return SS_CUDA(cudaLaunchKernel, entry, grid, block, &argument, 0, stream);
}

ss_status ss_launch_copy(ss_backend *backend, uint16_t stream, void *target, const void *source,
                         uint64_t bytes, ss_error *err)
{
    if (target == source || bytes == 0)
        return SS_OK;
    return SS_CUDA(cudaMemcpyAsync, target, source, bytes, cudaMemcpyDefault,
                   backend->streams[stream]);
}

ss_status ss_launch_kernel(ss_backend *backend, uint16_t stream, const ss_kernel *kernel,
                           ss_error *err)
{
    if (kernel->count == 0)
        return SS_OK;
    if (kernel->kind == SS_KERNEL_ZERO)
        return SS_CUDA(cudaMemsetAsync, kernel->target, 0, kernel->count, backend->streams[stream]);
    if (ss_is_plain_copy(kernel))
        return ss_launch_copy(backend, stream, kernel->target, kernel->source,
                              kernel->count * ss_dtype_bytes(kernel->target_dtype), err);
    ss_kernel argument = *kernel;
    return launch(backend->streams[stream], ss_pass_entry(kernel->kind), &argument,
                  ss_div_up(kernel->count, UINT64_C(2) * SS_PACK), err);
}

/* Go over the operands, or a part of each, until the operation's bytes have moved. */
static ss_status launch_sweeps(ss_backend *backend, const ss_op *op, const ss_operand *operands,
                               ss_error *err)
{
    double held = 0;
    for (size_t i = 0; i < OPERANDS; i++)
        held += operands[i].data ? (double)operands[i].bytes : 0;
    double wanted = held > 0 ? fmin((double)op->work.bytes / held, MOST_SWEEPS) : 0;
    for (int done = 0; done < wanted; done++) {
        ss_stand_in sweep = {.cell = backend->stand_in_cell};
        uint64_t longest = 0;
        for (size_t i = 0; i < OPERANDS; i++) {
            double bytes = operands[i].data ? (double)operands[i].bytes : 0;
            sweep.operands[i] = operands[i].data;
            sweep.counts[i] = (uint64_t)(bytes * fmin(wanted - done, 1)) / sizeof(ss_words4);
            longest = ss_max(longest, sweep.counts[i]);
        }
        if (longest > 0)
            SS_TRY(launch(backend->streams[op->stream], ss_stand_in_entry(), &sweep, longest, err));
    }
    return SS_OK;
}

/* cuBLAS is column-major, so it is asked for the transpose: out' = b' a'. */
static ss_status multiply(ss_backend *backend, const ss_op *op, const ss_operand *operands,
                          const long long *strides, int batch, ss_error *err)
{
    const float one = 1.0F;
    const float zero = 0.0F;
    int m = (int)op->work.m;
    int n = (int)op->work.n;
    int k = (int)op->work.k;
    bool turn_a = op->work.form == SS_FORM_WEIGHT_GRADIENT;
    bool turn_b = op->work.form == SS_FORM_FORWARD;
    cublasOperation_t op_a = turn_a ? CUBLAS_OP_T : CUBLAS_OP_N;
    cublasOperation_t op_b = turn_b ? CUBLAS_OP_T : CUBLAS_OP_N;
    int row_a = turn_a ? m : k;
    int row_b = turn_b ? k : n;
    cudaDataType half = op->dtype == SS_BF16 ? CUDA_R_16BF : CUDA_R_16F;
    cudaDataType type = op->dtype == SS_FP32 ? CUDA_R_32F : half;
    void *out = operands[0].data;
    const void *a = operands[1].data;
    const void *b = operands[2].data;
    if (batch == 1)
        return SS_CUBLAS(cublasGemmEx, backend->cublas, op_b, op_a, n, m, k, &one, b, type, row_b,
                         a, type, row_a, &zero, out, type, n, CUBLAS_COMPUTE_32F,
                         CUBLAS_GEMM_DEFAULT);
    return SS_CUBLAS(cublasGemmStridedBatchedEx, backend->cublas, op_b, op_a, n, m, k, &one, b,
                     type, row_b, strides[2], a, type, row_a, strides[1], &zero, out, type, n,
                     strides[0], batch, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}

/* A call takes as many products as the output holds. An input that holds fewer is used again. */
static ss_status launch_products(ss_backend *backend, const ss_op *op, const ss_operand *operands,
                                 ss_error *err)
{
    uint64_t m = op->work.m;
    uint64_t n = op->work.n;
    uint64_t k = op->work.k;
    if (ss_max(m, ss_max(n, k)) > INT_MAX)
        return ss_fail(err, SS_EINPUT,
                       "--backend nccl takes no matrix with a side of 2^31 or more");
    const uint64_t elements[OPERANDS] = {m * n, m * k, k * n};
    uint64_t at_once = ss_min(op->work.batch, INT_MAX);
    long long strides[OPERANDS];
    for (size_t i = 0; i < OPERANDS; i++) {
        uint64_t held = operands[i].bytes / ss_dtype_bytes(op->dtype) / elements[i];
        if (!operands[i].data || held == 0)
            return ss_fail(err, SS_EINTERNAL, "operand %zu is too small for a %ux%ux%u product", i,
                           op->work.m, op->work.n, op->work.k);
        if (i == 0)
            at_once = ss_min(at_once, held);
        strides[i] = held >= at_once ? (long long)elements[i] : 0;
    }
    if (op->stream != backend->cublas_stream) {
        SS_TRY(SS_CUBLAS(cublasSetStream, backend->cublas, backend->streams[op->stream]));
        backend->cublas_stream = op->stream;
    }
    for (uint64_t done = 0; done < op->work.batch; done += at_once)
        SS_TRY(multiply(backend, op, operands, strides, (int)ss_min(at_once, op->work.batch - done),
                        err));
    return SS_OK;
}

ss_status ss_launch_compute(ss_backend *backend, const ss_op *op, const ss_operand *operands,
                            ss_error *err)
{
    if (op->work.m > 0 && op->work.n > 0 && op->work.k > 0)
        return launch_products(backend, op, operands, err);
    return launch_sweeps(backend, op, operands, err);
}
