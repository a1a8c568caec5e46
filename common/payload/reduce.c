#include "common/payload/reduce.h"

#include "common/base/size.h"
#include "common/payload/element.h"
#include "common/payload/vectorize.h"

#define BLOCK 1024 /* elements, which stay in the first-level cache */

typedef struct reduction_of {
    ss_dtype dtype;
    ss_reduction reduction;
    void *target;
    const void *const *sources;
    uint32_t source_count;
} reduction_of;

/* The OCP's 8-bit formats. Codes above `largest` are NaN, but for E5M2's infinity. */
typedef struct fp8_format {
    int mantissa_bits, least_exponent;
    uint8_t largest;
} fp8_format;

enum { FP8_SIGN = 0x80, FP8_NAN = 0x7f };

static fp8_format fp8_format_of(ss_dtype dtype)
{
    return dtype == SS_FP8_E4M3 ? (fp8_format){3, -6, 0x7e} : (fp8_format){2, -14, 0x7b};
}

static float decode_fp8(ss_dtype dtype, uint8_t bits)
{
    fp8_format format = fp8_format_of(dtype);
    int code = bits & ~FP8_SIGN;
    int binade = code >> format.mantissa_bits ? (code >> format.mantissa_bits) - 1 : 0;
    float size = ldexpf((float)(code - (binade << format.mantissa_bits)),
                        format.least_exponent + binade - format.mantissa_bits);
    if (code > format.largest)
        size = dtype == SS_FP8_E5M2 && code == format.largest + 1 ? INFINITY : NAN;
    return bits & FP8_SIGN ? -size : size;
}

static uint8_t encode_fp8(ss_dtype dtype, float value)
{
    fp8_format format = fp8_format_of(dtype);
    if (isnan(value))
        return FP8_NAN;
    float size = fminf(fabsf(value), decode_fp8(dtype, format.largest));
    int exponent = size < ldexpf(1, format.least_exponent) ? format.least_exponent : ilogbf(size);
    int units = (int)nearbyintf(ldexpf(size, format.mantissa_bits - exponent));
    int code = ((exponent - format.least_exponent) << format.mantissa_bits) + units;
    return (uint8_t)(signbit(value) ? code | FP8_SIGN : code);
}

/* The block's values: in `spare`, or where they lie if they are fp32 already. */
SS_ELEMENT const float *widen(ss_dtype dtype, float *restrict spare, const void *restrict data,
                              uint64_t start, size_t count)
{
    if (dtype == SS_FP32)
        return (const float *)data + start;
    if (dtype == SS_BF16)
        for (size_t i = 0; i < count; i++)
            spare[i] = ss_load(SS_BF16, data, start + i);
    else if (dtype == SS_FP16)
        for (size_t i = 0; i < count; i++)
            spare[i] = ss_load(SS_FP16, data, start + i);
    else
        for (size_t i = 0; i < count; i++)
            spare[i] = decode_fp8(dtype, ((const uint8_t *)data)[start + i]);
    return spare;
}

SS_ELEMENT void narrow(ss_dtype dtype, void *restrict data, const float *restrict values,
                       uint64_t start, size_t count)
{
    if (dtype == SS_BF16)
        for (size_t i = 0; i < count; i++)
            ss_store(SS_BF16, data, start + i, values[i]);
    else if (dtype == SS_FP16)
        for (size_t i = 0; i < count; i++)
            ss_store(SS_FP16, data, start + i, values[i]);
    else
        for (size_t i = 0; i < count; i++)
            ((uint8_t *)data)[start + i] = encode_fp8(dtype, values[i]);
}

/* Rounding the result to fp32 gives what fp32 arithmetic would. */
static double combine_reals(ss_reduction reduction, double a, double b)
{
    if (reduction == SS_MAX || reduction == SS_MIN)
        return reduction == SS_MAX ? fmax(a, b) : fmin(a, b);
    return reduction == SS_PROD ? a * b : a + b;
}

SS_FOR_EACH_CPU static void reduce_floats(const reduction_of *r, uint64_t start, size_t count)
{
    _Alignas(64) float result[BLOCK];
    _Alignas(64) float spare[BLOCK];
    float *last = r->dtype == SS_FP32 ? (float *)r->target + start : result;
    const float *so_far = widen(r->dtype, result, r->sources[0], start, count);
    for (uint32_t source = 1; source < r->source_count; source++) {
        const float *values = widen(r->dtype, spare, r->sources[source], start, count);
        float *next = source + 1 == r->source_count ? last : result;
        if (r->reduction == SS_SUM || r->reduction == SS_AVG)
            for (size_t i = 0; i < count; i++)
                next[i] = so_far[i] + values[i];
        else
            for (size_t i = 0; i < count; i++)
                next[i] = (float)combine_reals(r->reduction, so_far[i], values[i]);
        so_far = next;
    }
    if (r->reduction == SS_AVG)
        for (size_t i = 0; i < count; i++)
            last[i] /= (float)r->source_count;
    if (r->dtype != SS_FP32)
        narrow(r->dtype, r->target, last, start, count);
}

static void reduce_double(const reduction_of *r, uint64_t i)
{
    double result = ((const double *)r->sources[0])[i];
    for (uint32_t source = 1; source < r->source_count; source++)
        result = combine_reals(r->reduction, result, ((const double *)r->sources[source])[i]);
    ((double *)r->target)[i] = r->reduction == SS_AVG ? result / r->source_count : result;
}

static bool is_signed(ss_dtype dtype)
{
    return dtype == SS_INT8 || dtype == SS_INT32 || dtype == SS_INT64;
}

/* Widened by its own sign. */
static uint64_t load_integer(ss_dtype dtype, const void *data, uint64_t i)
{
    switch (dtype) {
    case SS_BOOL:
        return ((const uint8_t *)data)[i] != 0;
    case SS_UINT8:
        return ((const uint8_t *)data)[i];
    case SS_INT8:
        return (uint64_t)((const int8_t *)data)[i];
    case SS_UINT32:
        return ((const uint32_t *)data)[i];
    case SS_INT32:
        return (uint64_t)((const int32_t *)data)[i];
    default:
        return ((const uint64_t *)data)[i];
    }
}

static void store_integer(ss_dtype dtype, void *data, uint64_t i, uint64_t value)
{
    if (dtype == SS_BOOL)
        ((uint8_t *)data)[i] = value != 0;
    else if (dtype == SS_UINT8 || dtype == SS_INT8)
        ((uint8_t *)data)[i] = (uint8_t)value;
    else if (dtype == SS_UINT32 || dtype == SS_INT32)
        ((uint32_t *)data)[i] = (uint32_t)value;
    else
        ((uint64_t *)data)[i] = value;
}

static uint64_t combine_integers(const reduction_of *r, uint64_t a, uint64_t b)
{
    if (r->reduction != SS_MAX && r->reduction != SS_MIN)
        return r->reduction == SS_PROD ? a * b : a + b;
    bool is_less = is_signed(r->dtype) ? (int64_t)a < (int64_t)b : a < b;
    return is_less == (r->reduction == SS_MIN) ? a : b;
}

static void reduce_integer(const reduction_of *r, uint64_t i)
{
    uint64_t result = load_integer(r->dtype, r->sources[0], i);
    for (uint32_t source = 1; source < r->source_count; source++)
        result = combine_integers(r, result, load_integer(r->dtype, r->sources[source], i));
    store_integer(r->dtype, r->target, i, result);
    if (r->reduction != SS_AVG || r->dtype == SS_BOOL)
        return;
    uint64_t sum = load_integer(r->dtype, r->target, i);
    store_integer(r->dtype, r->target, i,
                  is_signed(r->dtype) ? (uint64_t)((int64_t)sum / r->source_count)
                                      : sum / r->source_count);
}

void ss_reduce_in_order(ss_dtype dtype, ss_reduction reduction, void *target,
                        const void *const *sources, uint32_t source_count, uint64_t count)
{
    reduction_of r = {dtype, reduction, target, sources, source_count};
    if (source_count < 2)
        memmove(target, sources[0], count * ss_dtype_bytes(dtype));
    else if (ss_dtype_is_real(dtype) || dtype == SS_FP8_E4M3 || dtype == SS_FP8_E5M2)
        for (uint64_t start = 0; start < count; start += BLOCK)
            reduce_floats(&r, start, ss_min(BLOCK, count - start));
    else
        for (uint64_t i = 0; i < count; i++)
            (dtype == SS_FP64 ? reduce_double : reduce_integer)(&r, i);
}
