#include "tests/unit/job/scenario.h"

#define WORLD 40

SS_TEST_LOOP(a_set_of_ranks_equals_a_bitmap, 50)
{
    uint64_t seed = row;
    bool member[WORLD + 1] = {false};
    ss_ranks ranks = {0};

    for (int round = 0; round < 20; round++) {
        uint32_t first = (uint32_t)ss_test_random(&seed, WORLD - 4);
        uint32_t last = first + (uint32_t)ss_test_random(&seed, round % 2 ? 5 : 1);
        uint32_t size = 0;
        ss_ranks_add(arena, &ranks, first, last);
        for (uint32_t rank = 0; rank <= WORLD; rank++) {
            member[rank] |= rank >= first && rank <= last;
            size += member[rank];
            ck_assert(ss_ranks_contain(&ranks, rank) == member[rank]);
        }
        ck_assert_uint_eq(ss_ranks_size(&ranks), size);
        for (size_t i = 1; i < ranks.count; i++)
            ck_assert_uint_gt(ranks.at[i].first, ranks.at[i - 1].last + 1);
    }
}

static const char *const described[][2] = {
    {"3", "rank 3"},
    {"5,0-2", "ranks 0-2, 5"},
    {" 0 - 3 , 4 ", "ranks 0-4"},
    {"1,1,0-39", "ranks 0-39"},
    {"0,2,4,6,8,10,12-14", "ranks 0, 2, 4, 6, 8, 10, ... (9 in all)"},
};

SS_TEST_LOOP(ranks_are_parsed_and_described, SS_COUNT(described))
{
    ss_ranks ranks = {0};

    ck_assert_str_eq(ranks_of(&ranks), "no ranks");
    ck_assert(ss_ranks_parse(arena, described[row][0], WORLD, &ranks));
    ck_assert_str_eq(ranks_of(&ranks), described[row][1]);
}

static const char *const malformed[] = {
    "", "40", "0-40", "-1", "3-1", "1,", ",1", "1-", "1 2", "1.5", "x", "18446744073709551617",
};

SS_TEST_LOOP(malformed_ranks_are_refused, SS_COUNT(malformed))
{
    ss_ranks ranks = {0};

    ck_assert(!ss_ranks_parse(arena, malformed[row], WORLD, &ranks));
    ck_assert_uint_eq(ranks.count, 0);
}

SS_TEST(ranks_that_are_too_scattered_are_refused)
{
    ss_text text = {.arena = arena};
    ss_ranks ranks = {0};

    ss_text_printf(&text, "0");
    for (uint32_t i = 1; i < SS_MAX_RANK_RANGES; i++)
        ss_text_printf(&text, ",%u", 2 * i);
    ck_assert(ss_ranks_parse(arena, ss_text_string(&text), SS_MAX_RANKS, &ranks));
    ss_text_printf(&text, ",%u", SS_MAX_RANKS - 1);
    ck_assert(!ss_ranks_parse(arena, ss_text_string(&text), SS_MAX_RANKS, &ranks));
}
