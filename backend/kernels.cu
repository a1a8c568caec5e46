#include "backend/kernels.h"

static __device__ __forceinline__ uint64_t this_thread()
{
    return (uint64_t)blockIdx.x * SS_BLOCK_THREADS + threadIdx.x;
}

static __device__ __forceinline__ uint64_t all_threads()
{
    return (uint64_t)gridDim.x * SS_BLOCK_THREADS;
}

/* Every thread of the block calls it. One atomic addition a block reaches the cell. */
static __device__ __forceinline__ void add_to_cell(uint64_t *cell, unsigned long long share)
{
    const int lanes = 32;
    __shared__ unsigned long long warps[SS_BLOCK_THREADS / lanes];
    for (int distance = lanes / 2; distance > 0; distance /= 2)
        share += __shfl_down_sync(0xffffffffU, share, distance);
    if (threadIdx.x % lanes == 0)
        warps[threadIdx.x / lanes] = share;
    __syncthreads();
    if (threadIdx.x != 0)
        return;
    for (int warp = 1; warp < SS_BLOCK_THREADS / lanes; warp++)
        share += warps[warp];
    if (share != 0)
        atomicAdd((unsigned long long *)cell, share);
}

#define DEFINE_PASS(name, kind)                                                                    \
    extern "C" __global__ void __launch_bounds__(SS_BLOCK_THREADS)                                 \
        ss_pass_##name(const ss_kernel kernel)                                                     \
    {                                                                                              \
        uint64_t share = ss_pass_thread(kind, &kernel, this_thread(), all_threads());              \
        if (ss_pass_adds_to_cell(kind))                                                            \
            add_to_cell(kernel.cell, share);                                                       \
    }
SS_PASSES(DEFINE_PASS)

extern "C" __global__ void __launch_bounds__(SS_BLOCK_THREADS)
    ss_pass_pattern_fill(const ss_kernel kernel)
{
    ss_pattern_thread(SS_KERNEL_PATTERN_FILL, &kernel, this_thread(), all_threads());
}

extern "C" __global__ void __launch_bounds__(SS_BLOCK_THREADS)
    ss_pass_pattern_check(const ss_kernel kernel)
{
    ss_pattern_share share =
        ss_pattern_thread(SS_KERNEL_PATTERN_CHECK, &kernel, this_thread(), all_threads());
    if (share.wrong_bits)
        atomicMax((unsigned long long *)kernel.cell + SS_PATTERN_FAILED_TAG, kernel.pattern.tag);
    add_to_cell(kernel.cell + SS_PATTERN_DIGEST, share.digest);
}

extern "C" __global__ void __launch_bounds__(SS_BLOCK_THREADS)
    ss_pass_stand_in(const ss_stand_in sweep)
{
    add_to_cell(sweep.cell, ss_stand_in_thread(&sweep, this_thread(), all_threads()));
}

const void *ss_pass_entry(ss_kernel_kind wanted)
{
#define RETURN_IF_WANTED(name, kind)                                                               \
    if (wanted == kind)                                                                            \
        return (const void *)ss_pass_##name;
    SS_PASSES(RETURN_IF_WANTED)
    SS_PATTERN_PASSES(RETURN_IF_WANTED)
    return NULL;
}

const void *ss_stand_in_entry(void)
{
    return (const void *)ss_pass_stand_in;
}
