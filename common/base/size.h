/* Sizes: arithmetic that cannot wrap, and their human forms. */
#ifndef SS_BASE_SIZE_H
#define SS_BASE_SIZE_H

#include "common/base/arena.h"

#define SS_KIB (UINT64_C(1) << 10)
#define SS_MIB (UINT64_C(1) << 20)
#define SS_GIB (UINT64_C(1) << 30)
#define SS_TIB (UINT64_C(1) << 40)

/* ss_add() and ss_mul() stop at UINT64_MAX, so one range check after a chain of them is enough. */
static inline uint64_t ss_add(uint64_t a, uint64_t b)
{
    uint64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? UINT64_MAX : sum;
}

static inline uint64_t ss_mul(uint64_t a, uint64_t b)
{
    uint64_t product;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

static inline uint64_t ss_div_up(uint64_t a, uint64_t b)
{
    return a / b + (a % b != 0);
}

static inline uint64_t ss_round_up(uint64_t a, uint64_t multiple)
{
    return ss_mul(ss_div_up(a, multiple), multiple);
}

static inline uint64_t ss_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t ss_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* "80GiB", "1.5 TB", "3200Gbit" or a bare number, as whole bytes. False if it is none of these. */
bool ss_parse_size(const char *text, uint64_t *bytes_out);

const char *ss_format_bytes(ss_arena *arena, uint64_t bytes); /* "228.00 MiB", as PyTorch does */
const char *ss_format_count(ss_arena *arena, uint64_t count); /* "262,670,336" */

#endif
