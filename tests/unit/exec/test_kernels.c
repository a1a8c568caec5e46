/* The arithmetic that the executor and its reference share, and so cannot check for each other. */
#include <float.h>

#include "common/payload/kernel.h"
#include "tests/unit/harness.h"

static const struct {
    ss_dtype dtype;
    uint32_t infinity; /* the first code past the finite ones */
    int fraction_bits, bias;
} formats[] = {{SS_BF16, 0x7f80, 7, 127}, {SS_FP16, 0x7c00, 10, 15}};

static float value_of(size_t row, uint32_t code)
{
    int bits = formats[row].fraction_bits;
    int exponent = (int)(code >> bits);
    uint32_t fraction = (code & ((1U << bits) - 1)) | (exponent ? 1U << bits : 0);
    return ldexpf((float)fraction, (exponent ? exponent : 1) - formats[row].bias - bits);
}

static bool rounds_to_nearest_even(size_t row, uint32_t code)
{
    ss_dtype dtype = formats[row].dtype;
    float value = value_of(row, code);
    float half_way = (float)(((double)value + value_of(row, code + 1)) / 2);
    return ss_decode(dtype, code) == value && ss_encode(dtype, value) == code &&
           ss_encode(dtype, -value) == (code | 0x8000) &&
           ss_encode(dtype, nextafterf(half_way, 0)) == code &&
           ss_encode(dtype, half_way) == code + (code & 1) &&
           ss_encode(dtype, nextafterf(half_way, INFINITY)) == code + 1;
}

SS_TEST_LOOP(every_narrow_value_rounds_as_ieee_754_says, SS_COUNT(formats))
{
    uint32_t code = 0;
    while (code + 1 < formats[row].infinity && rounds_to_nearest_even(row, code))
        code++;
    ck_assert_uint_eq(code + 1, formats[row].infinity);
    ck_assert_uint_eq(ss_encode(formats[row].dtype, FLT_MAX), formats[row].infinity);
}

SS_TEST(adamw_is_the_textbook_one)
{
    float weight = 0.25F;
    float moments[2] = {0};
    double expected = weight;
    double first = 0;
    double second = 0;
    for (int update = 1; update <= 50; update++) {
        double gradient = ss_random_value(7, (uint64_t)update);
        first = 0.9 * first + 0.1 * gradient;
        second = 0.999 * second + 0.001 * gradient * gradient;
        expected -= SS_LEARNING_RATE * (SS_WEIGHT_DECAY * expected +
                                        first / (1 - pow(0.9, update)) /
                                            (sqrt(second / (1 - pow(0.999, update))) + 1e-8));
        weight = ss_adam_update(ss_adam_factors((uint64_t)update, true), weight, (float)gradient,
                                &moments[0], &moments[1]);
        ck_assert_double_eq_tol(weight, expected, 1e-5);
    }
}

SS_TEST(clipping_scales_down_to_a_norm_of_one_and_never_up)
{
    ck_assert_float_eq_tol(ss_clip_factor(ss_square_term(3) + ss_square_term(4)), 0.2F, 1e-6F);
    ck_assert_float_eq(ss_clip_factor(ss_square_term(0.5F)), 1);
}

enum { COUNT = 2500, KEY = 77 };
static const ss_dtype dtypes[] = {SS_FP32, SS_BF16, SS_FP16};

/* The run spans several blocks, and its indices pass 2^32. */
SS_TEST_LOOP(loops_give_what_their_elements_give, SS_COUNT(dtypes))
{
    ss_dtype dtype = dtypes[row];
    void *weights = ss_arena_alloc(arena, COUNT, ss_dtype_bytes(dtype));
    void *gradient = ss_arena_alloc(arena, COUNT, ss_dtype_bytes(dtype));
    uint64_t checksum = 0;
    ss_kernel kernel = {.kind = SS_KERNEL_FILL,
                        .target_dtype = dtype,
                        .source_dtype = dtype,
                        .target = weights,
                        .source = weights,
                        .cell = &checksum,
                        .count = COUNT,
                        .first = UINT32_MAX - 10000,
                        .stride = 7,
                        .key = KEY};
    ss_kernel_run(&kernel);
    kernel.kind = SS_KERNEL_CHECKSUM;
    ss_kernel_run(&kernel);
    kernel.kind = SS_KERNEL_GRADIENT;
    kernel.target = gradient;
    kernel.key = KEY + 1;
    ss_kernel_run(&kernel);

    int wrong = 0;
    for (uint64_t i = 0; i < COUNT; i++) {
        uint64_t index = kernel.first + i * kernel.stride;
        float weight = ss_round_to(dtype, ss_random_value(KEY, index));
        wrong += ss_load(dtype, weights, i) != weight;
        wrong += ss_load(dtype, gradient, i) !=
                 ss_round_to(dtype, ss_gradient_value(weight, KEY + 1, index));
        checksum -= ss_checksum_term(weight, KEY, index);
    }
    ck_assert_int_eq(wrong, 0);
    ck_assert_uint_eq(checksum, 0);
}
