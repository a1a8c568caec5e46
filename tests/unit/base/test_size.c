#include "common/base/size.h"
#include "tests/unit/harness.h"

static const struct {
    const char *text;
    uint64_t bytes;
} sizes[] = {
    {"80GiB", 80 * SS_GIB},
    {"1.5 TB", 1500000000000},
    {"3200Gbit", 400000000000},
    {"400Gbps", 50000000000},
    {"25 GB/s", 25000000000},
    {" 80gb ", 80000000000},
    {"0.1GB", 100000000},
    {"1e8", 100000000},
    {"1_024 kib", SS_MIB},
    {"512 bytes", 512},
    {"0", 0},
    {"18446744073709551615", UINT64_MAX},
};

SS_TEST_LOOP(sizes_are_read, SS_COUNT(sizes))
{
    uint64_t bytes = 1;
    ck_assert(ss_parse_size(sizes[row].text, &bytes));
    ck_assert_uint_eq(bytes, sizes[row].bytes);
}

static const char *const not_sizes[] = {
    "",      "GiB",     "80G",   "400Gb", "50GBps",
    "-1GiB", "1.5",     "1,024", "0x10",  "1e30GB",
    "1__0B", "1 GiB x", "nan",   "inf",   "18446744073709551616",
};

SS_TEST_LOOP(other_text_is_no_size, SS_COUNT(not_sizes))
{
    uint64_t bytes = 7;
    ck_assert(!ss_parse_size(not_sizes[row], &bytes));
    ck_assert_uint_eq(bytes, 7);
}

SS_TEST(arithmetic_stops_at_the_top)
{
    ck_assert_uint_eq(ss_add(UINT64_MAX - 1, 2), UINT64_MAX);
    ck_assert_uint_eq(ss_mul(SS_TIB, SS_TIB), UINT64_MAX);
    ck_assert_uint_eq(ss_round_up(UINT64_MAX - 1, 512), UINT64_MAX);
    ck_assert_uint_eq(ss_round_up(513, 512), 1024);
    ck_assert_uint_eq(ss_div_up(UINT64_MAX, 2), UINT64_C(1) << 63);
}

SS_TEST(bytes_read_as_in_pytorch)
{
    ck_assert_str_eq(ss_format_bytes(arena, 1024), "1024 bytes");
    ck_assert_str_eq(ss_format_bytes(arena, 1536), "1.50 KiB");
    ck_assert_str_eq(ss_format_bytes(arena, 228 * SS_MIB), "228.00 MiB");
    ck_assert_str_eq(ss_format_bytes(arena, SS_GIB), "1024.00 MiB");
    ck_assert_str_eq(ss_format_bytes(arena, 2 * SS_TIB), "2048.00 GiB");
}

SS_TEST(counts_are_grouped)
{
    ck_assert_str_eq(ss_format_count(arena, 0), "0");
    ck_assert_str_eq(ss_format_count(arena, 999), "999");
    ck_assert_str_eq(ss_format_count(arena, 1000005), "1,000,005");
    ck_assert_str_eq(ss_format_count(arena, UINT64_MAX), "18,446,744,073,709,551,615");
}
