#include "common/payload/pattern_format.h"

static ss_pattern format_of(ss_dtype dtype)
{
    switch (dtype) {
    case SS_FP64:
        return (ss_pattern){.number = SS_NUMBER_FLOAT, .mantissa = 52, .magnitude = 23};
    case SS_FP32:
        return (ss_pattern){.number = SS_NUMBER_FLOAT, .mantissa = 23, .magnitude = 23};
    case SS_FP16:
        return (ss_pattern){.number = SS_NUMBER_FLOAT, .mantissa = 10, .magnitude = 10};
    case SS_BF16:
        return (ss_pattern){.number = SS_NUMBER_FLOAT, .mantissa = 7, .magnitude = 7};
    case SS_FP8_E4M3:
        return (ss_pattern){.number = SS_NUMBER_FLOAT, .mantissa = 3, .magnitude = 3};
    case SS_FP8_E5M2:
        return (ss_pattern){.number = SS_NUMBER_FLOAT, .mantissa = 2, .magnitude = 2};
    case SS_INT64:
    case SS_INT32:
        return (ss_pattern){.number = SS_NUMBER_SIGNED, .magnitude = 29};
    case SS_UINT64:
    case SS_UINT32:
        return (ss_pattern){.number = SS_NUMBER_UNSIGNED, .magnitude = 29};
    case SS_INT8:
        return (ss_pattern){.number = SS_NUMBER_SIGNED, .magnitude = 5};
    case SS_UINT8:
        return (ss_pattern){.number = SS_NUMBER_UNSIGNED, .magnitude = 6};
    case SS_BOOL:
    case SS_NO_DTYPE:
    case SS_DTYPE_COUNT:
        break;
    }
    return (ss_pattern){.number = SS_NUMBER_BOOL};
}

/* As NCCL rounds it: through fp32, but for fp64. The hidden bit carries into the exponent. */
static uint64_t reciprocal_bits(const ss_pattern *p)
{
    double reciprocal = p->width == 8 ? 1.0 / p->ranks : (double)(float)(1.0 / p->ranks);
    int exponent_bits = 8 * p->width - 1 - p->mantissa;
    int least_exponent = 2 - (int)ldexp(1, exponent_bits - 1);
    int exponent = ilogb(reciprocal) > least_exponent ? ilogb(reciprocal) : least_exponent;
    uint64_t significand = (uint64_t)nearbyint(ldexp(reciprocal, p->mantissa - exponent));
    return ((uint64_t)(exponent - least_exponent) << p->mantissa) + significand;
}

ss_pattern ss_pattern_moved(ss_dtype dtype)
{
    return (ss_pattern){.width = (uint8_t)ss_dtype_bytes(dtype)};
}

ss_pattern ss_pattern_reduced_by(ss_dtype dtype, ss_reduction reduction, uint32_t ranks)
{
    ss_pattern p = format_of(dtype);
    p.width = (uint8_t)ss_dtype_bytes(dtype);
    p.reduces = true;
    p.reduction = (uint8_t)reduction;
    p.ranks = ranks;
    p.member = SS_PATTERN_RESULT;
    if (p.number == SS_NUMBER_FLOAT && reduction == SS_AVG)
        p.reciprocal = reciprocal_bits(&p);
    return p;
}
