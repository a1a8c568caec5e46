/* check-kernels [--large]: every kernel must give the CPU's result bit for bit, and touch nothing
 * else, for seeded dtypes, lengths and alignments. --large adds runs that only a GPU is quick
 * enough for: long enough to make its whole grid stride, and one of more than 2^32 elements. */
#include <inttypes.h>
#include <stdio.h>

#include "common/base/size.h"
#include "common/base/text.h"
#include "common/payload/pattern_format.h"
#include "tests/gpu/rig.h"

#define CASES_PER_KIND 60
#define OPERANDS 4
#define MARGIN 64 /* elements around a run, which must stay as they are */

typedef struct checker {
    ss_rig rig;
    uint64_t longest;
    char *on_gpu[2][OPERANDS]; /* in its own memory, and pinned */
    char *expected[OPERANDS], *got;
    uint64_t *cell;
    uint64_t state;
} checker;

static uint64_t draw(checker *c, uint64_t bound)
{
    return ss_key_with(1, ++c->state) % bound;
}

static ss_pattern draw_pattern(checker *c)
{
    ss_dtype dtype = (ss_dtype)(1 + draw(c, SS_DTYPE_COUNT - 1));
    uint32_t ranks = 1 + (uint32_t)draw(c, draw(c, 2) ? 4 : 100000);
    ss_reduction reduction = (ss_reduction)draw(c, SS_REDUCTION_COUNT);
    ss_pattern pattern =
        draw(c, 3) ? ss_pattern_reduced_by(dtype, reduction, ranks) : ss_pattern_moved(dtype);
    pattern.member = draw(c, 2) ? SS_PATTERN_RESULT : (uint32_t)draw(c, ranks);
    pattern.inverted = draw(c, 4) == 0;
    pattern.salt = draw(c, UINT64_MAX);
    pattern.tag = draw(c, UINT64_C(1) << 25);
    return pattern;
}

/* The first case of each kind is the longest. */
static ss_kernel draw_kernel(checker *c, ss_kernel_kind kind, int number)
{
    static const ss_dtype dtypes[] = {SS_FP32, SS_BF16, SS_FP16, SS_UINT8};
    ss_kernel kernel = {.kind = kind, .stride = 1, .ranks = 3, .micro_batches = 2};
    kernel.target_dtype = kind == SS_KERNEL_ZERO ? SS_UINT8 : dtypes[draw(c, 3)];
    kernel.source_dtype = dtypes[draw(c, 3)];
    kernel.other_dtype = dtypes[draw(c, kind == SS_KERNEL_ADAM ? 4 : 3)];
    if (kind == SS_KERNEL_COPY && draw(c, 4) == 0)
        *(draw(c, 2) ? &kernel.target_dtype : &kernel.source_dtype) = SS_UINT8;
    kernel.count = number == 0 ? c->longest : draw(c, number % 2 ? 40 : 5000);
    kernel.first = draw(c, 2) ? draw(c, 1000) : (UINT64_C(1) << 32) - draw(c, 20);
    kernel.key = draw(c, UINT64_MAX);
    kernel.scale = draw(c, 2) ? 1.0F : 1.0F / 3;
    kernel.accumulate = kind == SS_KERNEL_COPY && kernel.target_dtype != SS_UINT8 && draw(c, 2);
    kernel.adam = ss_adam_factors(1 + draw(c, 5), draw(c, 2));
    kernel.tolerance = 1.0F; /* about half of these random gradients are then off */
    if (ss_is_pattern_kernel(kind)) {
        kernel.pattern = draw_pattern(c);
        kernel.target_dtype = kernel.source_dtype = SS_FP32; /* of what the buffers start with */
        kernel.count = ss_min(kernel.count, c->longest / 2 - MARGIN);
    }
    return kernel;
}

static ss_kernel aimed_at(ss_kernel kernel, char *const *buffers, const uint64_t *offsets,
                          uint64_t *cell)
{
    kernel.target = buffers[0] + offsets[0];
    kernel.source = buffers[1] + offsets[1];
    kernel.moment1 = buffers[2] + offsets[2];
    kernel.moment2 = buffers[3] + offsets[3];
    kernel.cell = cell;
    return kernel;
}

static bool agrees_with_cpu(checker *c, ss_kernel kernel, char *const *on_gpu)
{
    const ss_dtype dtypes[OPERANDS] = {kernel.target_dtype, kernel.source_dtype, kernel.other_dtype,
                                       kernel.other_dtype};
    uint64_t elements = (kernel.count + MARGIN) * (kernel.pattern.width == 8 ? 2 : 1);
    uint64_t offsets[OPERANDS];
    bool aligned = draw(c, 3) == 0;
    for (size_t i = 0; i < OPERANDS; i++) {
        uint64_t key = draw(c, UINT64_MAX);
        float shift = i == 3 ? 0.5F : 0.0F; /* a second moment is not negative */
        for (uint64_t j = 0; j < elements; j++)
            ss_store(dtypes[i], c->expected[i], j, ss_random_value(key, j) + shift);
        offsets[i] = (aligned ? 0 : draw(c, MARGIN / 2)) *
                     (kernel.pattern.width ? kernel.pattern.width : ss_dtype_bytes(dtypes[i]));
        SS_RIG(&c->rig, copy_now, on_gpu[i], c->expected[i], elements * ss_dtype_bytes(dtypes[i]));
    }
    uint64_t cells[SS_PATTERN_CELLS] = {draw(c, UINT64_C(1) << 24), draw(c, UINT64_C(1) << 24)};
    SS_RIG(&c->rig, copy_now, c->cell, cells, sizeof cells);

    ss_kernel on_device = aimed_at(kernel, on_gpu, offsets, c->cell);
    SS_RIG(&c->rig, launch, (uint16_t)draw(c, SS_RIG_STREAMS), &on_device);
    ss_kernel on_host = aimed_at(kernel, c->expected, offsets, cells);
    ss_kernel_run(&on_host);

    SS_RIG(&c->rig, copy_now, c->got, c->cell, sizeof cells);
    bool same = memcmp(c->got, cells, sizeof cells) == 0;
    for (size_t i = 0; i < OPERANDS; i++) {
        uint64_t bytes = elements * ss_dtype_bytes(dtypes[i]);
        SS_RIG(&c->rig, copy_now, c->got, on_gpu[i], bytes);
        same = same && memcmp(c->got, c->expected[i], bytes) == 0;
    }
    return same;
}

static bool fills_past_32_bits(checker *c)
{
    enum { END = 1024 };
    ss_kernel fill = {SS_KERNEL_FILL, SS_UINT8, .count = 4 * SS_GIB + END, .stride = 1, .key = 7};
    char *data = ss_rig_allocate(&c->rig, 0, fill.count);
    fill.target = data;
    SS_RIG(&c->rig, launch, SS_DEFAULT_STREAM, &fill);
    SS_RIG(&c->rig, copy_now, c->got, data + 4 * SS_GIB, END);
    for (uint64_t i = 0; i < END; i++)
        ss_store(SS_UINT8, c->expected[0], i, ss_random_value(fill.key, 4 * SS_GIB + i));
    return memcmp(c->got, c->expected[0], END) == 0;
}

static void prepare(checker *c)
{
    uint64_t bytes = (c->longest + MARGIN) * sizeof(float);
    ss_rig_open(&c->rig, (ss_span_sink){0});
    for (size_t i = 0; i < OPERANDS; i++) {
        c->on_gpu[0][i] = ss_rig_allocate(&c->rig, 0, bytes);
        c->on_gpu[1][i] = ss_rig_allocate(&c->rig, SS_HOST, bytes);
        c->expected[i] = SS_NEW(c->rig.arena, char, bytes);
    }
    c->got = SS_NEW(c->rig.arena, char, bytes);
    SS_RIG(&c->rig, cells, SS_PATTERN_CELLS, &c->cell);
}

int main(int argc, char **argv)
{
    bool large = argc > 1 && ss_equal(argv[1], "--large");
    checker c = {.longest = large ? 30000001 : 170001};
    int failures = 0;
    prepare(&c);
    for (ss_kernel_kind kind = 0; kind < SS_KERNEL_KINDS; kind++) {
        for (int number = 0; number < CASES_PER_KIND; number++) {
            ss_kernel kernel = draw_kernel(&c, kind, number);
            if (agrees_with_cpu(&c, kernel, c.on_gpu[number % 5 == 4]))
                continue;
            failures++;
            printf("kind %d, case %d differs: %" PRIu64 " elements, %s from %s\n", kind, number,
                   kernel.count, ss_dtype_name(kernel.target_dtype),
                   ss_dtype_name(kernel.source_dtype));
        }
    }
    if (large && !fills_past_32_bits(&c)) {
        failures++;
        printf("a fill of more than 2^32 elements differs\n");
    }
    printf("%d cases on %s, %d differ\n", SS_KERNEL_KINDS * CASES_PER_KIND + large, c.rig.gpu,
           failures);
    ss_rig_close(&c.rig);
    return failures > 0;
}
