/* The elements of the pattern payload, for the CPU's loops and the CUDA kernels alike. Each follows
 * from the call's key and its index, so a rank knows what must arrive without asking anybody.
 *
 * Data that is only moved is random bits. In a reduction two members give each element a small
 * integer, and the others a value that changes nothing. The result is then exact in any order, in
 * any dtype and among any number of ranks. The first of the two goes round with the index, so n
 * elements in a row depend on all n members.
 *
 * NCCL averages floats by multiplying each input by 1/n, rounded; the simulator divides the sum.
 * The two agree on one power of two among zeroes, so that is what an average gets. */
#ifndef SS_PAYLOAD_PATTERN_ELEMENT_H
#define SS_PAYLOAD_PATTERN_ELEMENT_H

#include "common/machine/collective.h"
#include "common/payload/element.h"

#define SS_PATTERN_RESULT UINT32_MAX /* in place of a member */

typedef enum ss_number_kind {
    SS_NUMBER_FLOAT,
    SS_NUMBER_SIGNED,
    SS_NUMBER_UNSIGNED,
    SS_NUMBER_BOOL
} ss_number_kind;

typedef struct ss_pattern {
    uint8_t width;     /* bytes of an element */
    uint8_t number;    /* ss_number_kind */
    uint8_t mantissa;  /* bits of a float's */
    uint8_t magnitude; /* contributions are at most 2 to this power, so that two sum exactly */
    bool reduces;
    uint8_t reduction; /* ss_reduction */
    bool inverted;     /* every bit is wrong, as in a buffer that nothing has reached yet */
    uint32_t ranks;
    uint32_t member;     /* whose input this is, or SS_PATTERN_RESULT */
    uint64_t reciprocal; /* the bits of 1/ranks as a float of this type */
    uint64_t salt;       /* a check folds it into the digest */
    uint64_t tag;        /* what a failed check reports; the highest is kept */
} ss_pattern;

/* A check's `cell` points at these. */
enum { SS_PATTERN_DIGEST, SS_PATTERN_FAILED_TAG, SS_PATTERN_CELLS };

/* What the members bring to one element of a reduction. */
typedef struct ss_contributions {
    uint32_t first, second; /* members; the same one only if there is no other */
    int32_t of_first, of_second, of_others;
} ss_contributions;

SS_ELEMENT uint32_t ss_below(uint32_t hash, uint32_t bound)
{
    return (uint32_t)((uint64_t)hash * bound >> 32);
}

/* An integer that the type holds exactly. */
SS_ELEMENT uint64_t ss_pattern_encode(const ss_pattern *p, int32_t value)
{
    uint32_t bits = 8U * p->width;
    bool compares = p->reduction == SS_MAX || p->reduction == SS_MIN;
    if (p->number == SS_NUMBER_UNSIGNED && compares) /* around the top bit, which is no sign */
        return (uint64_t)(int64_t)value + (UINT64_C(1) << (bits - 1));
    if (p->number != SS_NUMBER_FLOAT || value == 0)
        return (uint64_t)(int64_t)value;
    uint32_t single = ss_float_bits((float)value);
    uint32_t bias = (1U << (bits - 2 - p->mantissa)) - 1;
    uint64_t exponent = (single >> 23 & 0xffU) - 127 + bias;
    uint64_t fraction = (uint64_t)single << 41 >> (64 - p->mantissa);
    return (uint64_t)(single >> 31) << (bits - 1) | exponent << p->mantissa | fraction;
}

SS_ELEMENT ss_contributions ss_pattern_draw(const ss_pattern *p, uint64_t key, uint64_t index)
{
    uint32_t one = ss_hash(key, index);
    uint32_t two = ss_hash(~key, index);
    int32_t most = 1 << p->magnitude;
    ss_contributions c;
    c.first = ((uint32_t)index + (uint32_t)(key >> 44)) % p->ranks;
    c.second = c.first + 1 + ss_below(one * 0x9e3779b1U, p->ranks - 1);
    c.second -= c.second >= p->ranks ? p->ranks : 0;
    if (p->number == SS_NUMBER_BOOL) {
        c.of_first = (int32_t)(one >> 31);
        c.of_second = (int32_t)(two >> 31);
        c.of_others = p->reduction == SS_PROD || p->reduction == SS_MIN;
        return c;
    }
    c.of_first = 2 + (int32_t)ss_below(one, (uint32_t)most - 1);
    c.of_second = p->reduction == SS_PROD ? 2 : 1 + (int32_t)ss_below(two, (uint32_t)most);
    if (p->reduction != SS_AVG) { /* unsigned types wrap, which is exact too */
        c.of_first *= one & 1 ? -1 : 1;
        c.of_second *= two & 1 ? -1 : 1;
    }
    c.of_others = p->reduction == SS_PROD;
    if (p->reduction == SS_MAX || p->reduction == SS_MIN)
        c.of_others = p->reduction == SS_MAX ? -most : most;
    return c;
}

SS_ELEMENT int32_t ss_pattern_result(const ss_pattern *p, ss_contributions c)
{
    int32_t a = c.of_first;
    int32_t b = p->ranks > 1 ? c.of_second : c.of_others;
    if (p->number == SS_NUMBER_BOOL)
        return c.of_others ? a & b : a | b;
    if (p->reduction == SS_MAX || p->reduction == SS_MIN)
        return (a > b) == (p->reduction == SS_MAX) ? a : b;
    if (p->reduction == SS_AVG)
        return (a + b) / (int32_t)p->ranks;
    return p->reduction == SS_PROD ? a * b : a + b;
}

/* Where 1/n is subnormal only 1 is scaled alike by both ways of averaging. */
SS_ELEMENT uint64_t ss_pattern_float_average(const ss_pattern *p, ss_contributions c, uint32_t hash)
{
    uint32_t choice = p->reciprocal >> p->mantissa ? hash >> 28 : 0;
    uint64_t sign = (uint64_t)(choice >> 3) << (8 * p->width - 1);
    uint64_t doublings = (uint64_t)(choice & 7) << p->mantissa;
    if (p->member == SS_PATTERN_RESULT)
        return sign | (p->reciprocal + doublings);
    return p->member == c.first ? sign | (ss_pattern_encode(p, 1) + doublings) : 0;
}

SS_ELEMENT uint64_t ss_pattern_reduced(const ss_pattern *p, uint64_t key, uint64_t index)
{
    ss_contributions c = ss_pattern_draw(p, key, index);
    if (p->reduction == SS_AVG && p->number == SS_NUMBER_FLOAT)
        return ss_pattern_float_average(p, c, ss_hash(key, index));
    if (p->member == SS_PATTERN_RESULT)
        return ss_pattern_encode(p, ss_pattern_result(p, c));
    if (p->member == c.first)
        return ss_pattern_encode(p, c.of_first);
    return ss_pattern_encode(p, p->member == c.second ? c.of_second : c.of_others);
}

/* `width` is the pattern's; a caller that passes a constant gets a loop for that width. */
SS_ELEMENT uint64_t ss_pattern_bits(const ss_pattern *p, uint32_t width, uint64_t key,
                                    uint64_t index)
{
    uint64_t bits = ss_hash(key, index);
    if (p->reduces)
        bits = ss_pattern_reduced(p, key, index);
    else if (width == 8)
        bits |= (uint64_t)ss_hash(~key, index) << 32;
    return (p->inverted ? ~bits : bits) & UINT64_MAX >> (64 - 8 * width);
}

SS_ELEMENT uint64_t ss_load_bits(uint32_t width, const void *data, uint64_t i)
{
    if (width == 1)
        return ((const uint8_t *)data)[i];
    if (width == 2)
        return ((const uint16_t *)data)[i];
    return width == 4 ? ((const uint32_t *)data)[i] : ((const uint64_t *)data)[i];
}

SS_ELEMENT void ss_store_bits(uint32_t width, void *data, uint64_t i, uint64_t bits)
{
    if (width == 1)
        ((uint8_t *)data)[i] = (uint8_t)bits;
    else if (width == 2)
        ((uint16_t *)data)[i] = (uint16_t)bits;
    else if (width == 4)
        ((uint32_t *)data)[i] = (uint32_t)bits;
    else
        ((uint64_t *)data)[i] = bits;
}

/* As ss_checksum_term(), for elements of any width. */
SS_ELEMENT uint64_t ss_pattern_term(uint64_t bits, uint64_t key, uint64_t index)
{
    uint32_t hash = ss_hash(key, index);
    return (bits ^ hash) * (hash | 1);
}

#endif
