#include "common/payload/element.h"
#include "common/payload/reduce.h"
#include "tests/unit/harness.h"

SS_TEST(a_sum_goes_in_order_and_is_rounded_once)
{
    float large = 0x1p24F;
    float one = 1;
    float sum = 0;
    ss_reduce_in_order(SS_FP32, SS_SUM, &sum, (const void *[]){&large, &one, &one}, 3, 1);
    ck_assert_float_eq(sum, large);
    ss_reduce_in_order(SS_FP32, SS_SUM, &sum, (const void *[]){&one, &one, &large}, 3, 1);
    ck_assert_float_eq(sum, large + 2);

    uint16_t narrow = (uint16_t)ss_encode(SS_BF16, 256);
    uint16_t narrow_one = (uint16_t)ss_encode(SS_BF16, 1);
    ss_reduce_in_order(SS_BF16, SS_SUM, &narrow,
                       (const void *[]){&narrow, &narrow_one, &narrow_one}, 3, 1);
    ck_assert_float_eq(ss_decode(SS_BF16, narrow), 258);
}

/* Three values and what each reduction makes of them, as the bits of their dtype. */
static const struct {
    ss_dtype dtype;
    uint64_t values[3];
    uint64_t results[SS_REDUCTION_COUNT]; /* sum, prod, max, min, avg */
} cases[] = {
    /* 1.5, -2 and 3.5 give 3, -10.5, 3.5, -2 and 1. */
    {SS_FP32,
     {0x3fc00000, 0xc0000000, 0x40600000},
     {0x40400000, 0xc1280000, 0x40600000, 0xc0000000, 0x3f800000}},
    {SS_FP64,
     {0x3ff8ULL << 48, 0xc000ULL << 48, 0x400cULL << 48},
     {0x4008ULL << 48, 0xc025ULL << 48, 0x400cULL << 48, 0xc000ULL << 48, 0x3ff0ULL << 48}},
    {SS_BF16, {0x3fc0, 0xc000, 0x4060}, {0x4040, 0xc128, 0x4060, 0xc000, 0x3f80}},
    {SS_FP16, {0x3e00, 0xc000, 0x4300}, {0x4200, 0xc940, 0x4300, 0xc000, 0x3c00}},
    /* These round -10.5 to -10: one as a tie, to even. */
    {SS_FP8_E4M3, {0x3c, 0xc0, 0x46}, {0x44, 0xd2, 0x46, 0xc0, 0x38}},
    {SS_FP8_E5M2, {0x3e, 0xc0, 0x43}, {0x42, 0xc9, 0x43, 0xc0, 0x3c}},
    /* The largest values saturate, and the least are subnormal. */
    {SS_FP8_E4M3, {0x7e, 0x7e, 0x7e}, {0x7e, 0x7e, 0x7e, 0x7e, 0x7e}},
    {SS_FP8_E5M2, {0xfb, 0xfb, 0xfb}, {0xfb, 0xfb, 0xfb, 0xfb, 0xfb}},
    {SS_FP8_E4M3, {1, 2, 6}, {9, 0, 6, 1, 3}},
    /* -9, 3 and 2, with a sign and without. */
    {SS_INT8, {0xf7, 3, 2}, {0xfc, 0xca, 3, 0xf7, 0xff}},
    {SS_UINT8, {0xf7, 3, 2}, {0xfc, 0xca, 0xf7, 2, 0x54}},
    {SS_INT32, {-9U, 3, 2}, {-4U, -54U, 3, -9U, -1U}},
    {SS_UINT32, {-9U, 3, 2}, {-4U, -54U, -9U, 2, -4U / 3}},
    {SS_INT64, {-9ULL, 3, 2}, {-4ULL, -54ULL, 3, -9ULL, -1ULL}},
    {SS_UINT64, {-9ULL, 3, 2}, {-4ULL, -54ULL, -9ULL, 2, -4ULL / 3}},
    {SS_UINT8, {200, 100, 1}, {45, 32, 200, 1, 15}},
    {SS_BOOL, {1, 0, 1}, {1, 0, 1, 0, 1}},
    {SS_BOOL, {1, 1, 1}, {1, 1, 1, 1, 1}},
    {SS_BOOL, {0, 0, 0}, {0, 0, 0, 0, 0}},
};

enum { COUNT = 2500 }; /* two blocks and a part */

static void *repeated(ss_arena *arena, ss_dtype dtype, uint64_t bits)
{
    size_t bytes = ss_dtype_bytes(dtype);
    uint8_t *data = SS_NEW(arena, uint8_t, COUNT * bytes);
    for (size_t i = 0; i < COUNT * bytes; i++)
        data[i] = (uint8_t)(bits >> (i % bytes * 8));
    return data;
}

SS_TEST_LOOP(every_dtype_has_every_reduction, SS_COUNT(cases))
{
    ss_dtype dtype = cases[row].dtype;
    for (ss_reduction reduction = 0; reduction < SS_REDUCTION_COUNT; reduction++) {
        void *target = repeated(arena, dtype, cases[row].values[1]);
        const void *sources[] = {repeated(arena, dtype, cases[row].values[0]), target,
                                 repeated(arena, dtype, cases[row].values[2])};
        ss_reduce_in_order(dtype, reduction, target, sources, 3, COUNT);
        ck_assert_msg(memcmp(target, repeated(arena, dtype, cases[row].results[reduction]),
                             COUNT * ss_dtype_bytes(dtype)) == 0,
                      "%s of %s", ss_reduction_name(reduction), ss_dtype_name(dtype));
    }
}
