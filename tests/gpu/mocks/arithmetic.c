#include "tests/gpu/mocks/arithmetic.h"

#include "common/payload/element.h"

/* Headers before NCCL 2.24 have no names for these. */
#define FP8_E4M3 ((ncclDataType_t)10)
#define FP8_E5M2 ((ncclDataType_t)11)

size_t mock_width(ncclDataType_t type)
{
    static const size_t widths[] = {
        [ncclInt8] = 1,    [ncclUint8] = 1,    [ncclInt32] = 4,   [ncclUint32] = 4,
        [ncclInt64] = 8,   [ncclUint64] = 8,   [ncclFloat16] = 2, [ncclFloat32] = 4,
        [ncclFloat64] = 8, [ncclBfloat16] = 2, [FP8_E4M3] = 1,    [FP8_E5M2] = 1};
    MOCK_REQUIRE((size_t)type < sizeof widths / sizeof *widths, "no such type");
    return widths[type];
}

static uint64_t load(size_t width, const void *data, size_t i)
{
    uint64_t bits = 0;
    memcpy(&bits, (const char *)data + i * width, width); /* little-endian, as CUDA's hosts are */
    return bits;
}

static double fp8_value(ncclDataType_t type, uint64_t code)
{
    int mantissa_bits = type == FP8_E4M3 ? 3 : 2;
    int bias = type == FP8_E4M3 ? 7 : 15;
    int exponent = (int)(code & 0x7f) >> mantissa_bits;
    double fraction = ldexp((double)(code & ((1U << mantissa_bits) - 1)), -mantissa_bits);
    double size = exponent ? ldexp(1 + fraction, exponent - bias) : ldexp(fraction, 1 - bias);
    return code & 0x80 ? -size : size;
}

/* To nearest, ties to even, and no further than the largest finite value. */
static uint64_t fp8_code(ncclDataType_t type, double value)
{
    uint64_t low = 0;
    uint64_t high = type == FP8_E4M3 ? 0x7e : 0x7b;
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        double border = (fp8_value(type, middle) + fp8_value(type, middle + 1)) / 2;
        if (fabs(value) > border || (fabs(value) == border && middle % 2))
            low = middle + 1;
        else
            high = middle;
    }
    return low | (signbit(value) ? 0x80 : 0);
}

static ss_dtype single_or_half(ncclDataType_t type)
{
    if (type == ncclFloat32)
        return SS_FP32;
    return type == ncclFloat16 ? SS_FP16 : SS_BF16;
}

static double decode(ncclDataType_t type, uint64_t bits)
{
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    if (type == ncclFloat64)
        return value;
    return type >= FP8_E4M3 ? fp8_value(type, bits)
                            : ss_decode(single_or_half(type), (uint32_t)bits);
}

static uint64_t encode(ncclDataType_t type, double value)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    if (type == ncclFloat64)
        return bits;
    return type >= FP8_E4M3 ? fp8_code(type, (float)value)
                            : ss_encode(single_or_half(type), (float)value);
}

static double rounded(ncclDataType_t type, double value)
{
    return decode(type, encode(type, value));
}

static uint64_t reduce_floats(ncclDataType_t type, ncclRedOp_t op, const uint64_t *terms, int count)
{
    double scale = op == ncclAvg ? rounded(type, 1.0 / count) : 1;
    double result = rounded(type, scale * decode(type, terms[0]));
    for (int i = 1; i < count; i++) {
        double term = rounded(type, scale * decode(type, terms[i]));
        if (op == ncclMax || op == ncclMin)
            result = op == ncclMax ? fmax(result, term) : fmin(result, term);
        else
            result = rounded(type, op == ncclProd ? result * term : result + term);
    }
    return encode(type, result);
}

static uint64_t reduce_integers(ncclDataType_t type, ncclRedOp_t op, const uint64_t *terms,
                                int count)
{
    uint64_t mask = UINT64_MAX >> (64 - 8 * mock_width(type));
    bool is_signed = type == ncclInt8 || type == ncclInt32 || type == ncclInt64;
    uint64_t sign = is_signed ? mask / 2 + 1 : 0;
    uint64_t result = terms[0];
    for (int i = 1; i < count; i++) {
        if (op == ncclMax || op == ncclMin)
            result = ((terms[i] ^ sign) > (result ^ sign)) == (op == ncclMax) ? terms[i] : result;
        else
            result = (op == ncclProd ? result * terms[i] : result + terms[i]) & mask;
    }
    if (op != ncclAvg)
        return result;
    return result & sign ? -((-result & mask) / (uint64_t)count) : result / (uint64_t)count;
}

void mock_reduce(ncclDataType_t type, ncclRedOp_t op, void *output, const void *const *inputs,
                 int input_count, size_t count)
{
    enum { MOST_INPUTS = 64 };
    MOCK_REQUIRE(input_count > 0 && input_count <= MOST_INPUTS, "too many inputs");
    size_t width = mock_width(type);
    uint64_t terms[MOST_INPUTS] = {0};
    for (size_t i = 0; i < count; i++) {
        for (int input = 0; input < input_count; input++)
            terms[input] = load(width, inputs[input], i);
        uint64_t result =
            (type >= ncclFloat16 ? reduce_floats : reduce_integers)(type, op, terms, input_count);
        memcpy((char *)output + i * width, &result, width);
    }
}
