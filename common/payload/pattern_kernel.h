/* What one thread of the pattern's kernels does. The CPU is a grid of one thread. */
#ifndef SS_PAYLOAD_PATTERN_KERNEL_H
#define SS_PAYLOAD_PATTERN_KERNEL_H

#include "common/payload/kernel.h"

typedef struct ss_pattern_share {
    uint64_t digest;
    uint64_t wrong_bits; /* 0 if every element was right */
} ss_pattern_share;

SS_ELEMENT ss_pattern_share ss_pattern_thread_of(uint32_t width, ss_kernel_kind kind,
                                                 const ss_kernel *k, uint64_t thread,
                                                 uint64_t threads)
{
    const ss_kernel own = *k; /* or every store might change it, for all the compiler knows */
    ss_pattern_share share = {0, 0};
    for (uint64_t i = thread; i < own.count; i += threads) {
        uint64_t bits = ss_pattern_bits(&own.pattern, width, own.key, own.first + i);
        if (kind == SS_KERNEL_PATTERN_FILL) {
            ss_store_bits(width, own.target, i, bits);
        } else {
            uint64_t arrived = ss_load_bits(width, own.source, i);
            share.digest += ss_pattern_term(arrived, own.key ^ own.pattern.salt, own.first + i);
            share.wrong_bits |= arrived ^ bits;
        }
    }
    return share;
}

SS_ELEMENT ss_pattern_share ss_pattern_thread(ss_kernel_kind kind, const ss_kernel *k,
                                              uint64_t thread, uint64_t threads)
{
    if (k->pattern.width == 1)
        return ss_pattern_thread_of(1, kind, k, thread, threads);
    if (k->pattern.width == 2)
        return ss_pattern_thread_of(2, kind, k, thread, threads);
    if (k->pattern.width == 4)
        return ss_pattern_thread_of(4, kind, k, thread, threads);
    return ss_pattern_thread_of(8, kind, k, thread, threads);
}

/* On the host; a GPU does this with atomics. */
static inline void ss_pattern_add_share(const ss_kernel *k, ss_pattern_share share)
{
    k->cell[SS_PATTERN_DIGEST] += share.digest;
    if (share.wrong_bits && k->cell[SS_PATTERN_FAILED_TAG] < k->pattern.tag)
        k->cell[SS_PATTERN_FAILED_TAG] = k->pattern.tag;
}

#endif
