#include "backend/launch.h"

#include "backend/kernels.h"
#include "common/base/size.h"

/* Several waves of blocks, so that a collective's kernel finds room before a long pass ends. */
#define BLOCKS_PER_MULTIPROCESSOR 32

ss_status ss_launch_preload(ss_error *err)
{
    struct cudaFuncAttributes attributes;
    for (ss_kernel_kind kind = SS_KERNEL_FILL; kind < SS_KERNEL_KINDS; kind++)
        SS_TRY(SS_CUDA(cudaFuncGetAttributes, &attributes, ss_pass_entry(kind)));
    return SS_CUDA(cudaFuncGetAttributes, &attributes, ss_stand_in_entry());
}

ss_status ss_launch_entry(ss_backend *backend, uint16_t stream, const void *entry, void *argument,
                          uint64_t wanted_threads, ss_error *err)
{
    uint64_t most_blocks = (uint64_t)ss_here()->multiprocessors * BLOCKS_PER_MULTIPROCESSOR;
    uint64_t blocks = ss_min(ss_div_up(wanted_threads, SS_BLOCK_THREADS), most_blocks);
    dim3 grid = {(unsigned)blocks, 1, 1};
    dim3 block = {SS_BLOCK_THREADS, 1, 1};
    return SS_CUDA(cudaLaunchKernel, entry, grid, block, &argument, 0, backend->streams[stream]);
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
    return ss_launch_entry(backend, stream, ss_pass_entry(kernel->kind), &argument,
                           ss_div_up(kernel->count, UINT64_C(2) * SS_PACK), err);
}
