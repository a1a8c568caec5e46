/* Mixing 64-bit keys, on the host and in CUDA kernels. Digests and checkpoints depend on it. */
#ifndef SS_BASE_HASH_H
#define SS_BASE_HASH_H

#include <stdint.h>

#ifdef __CUDACC__
#define SS_ELEMENT static __host__ __device__ __forceinline__
#else
#define SS_ELEMENT static inline __attribute__((always_inline, unused))
#endif

/* Fold `more` into a key. */
SS_ELEMENT uint64_t ss_key_with(uint64_t key, uint64_t more)
{
    uint64_t x = (key ^ more) * UINT64_C(0x9e3779b97f4a7c15) + more;
    x = (x ^ (x >> 31)) * UINT64_C(0xd6e8feb86659fd93);
    return x ^ (x >> 32);
}

#endif
