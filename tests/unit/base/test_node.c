#include <math.h>

#include "tests/unit/base/trees.h"

static const ss_node *value_of(const char *yaml)
{
    return ss_node_get(from_yaml(ss_format(ss_test_arena(), "key: %s", yaml)), "key");
}

static const char *const hundred_millions[] = {
    "100000000", "1e8", "1E+8", "100_000_000", "100000000.0", "'100000000'", "\" 1e8  \"", ".1e9",
};

SS_TEST_LOOP(a_number_has_many_spellings, SS_COUNT(hundred_millions))
{
    uint64_t count = 0;
    double real = 0;
    ss_error err;
    SS_ASSERT_OK(ss_node_count(value_of(hundred_millions[row]), 0, UINT64_MAX, &count, &err), err);
    SS_ASSERT_OK(ss_node_real(value_of(hundred_millions[row]), 0, 1e8, &real, &err), err);
    ck_assert_uint_eq(count, 100000000);
    ck_assert_double_eq(real, 1e8);
}

SS_TEST(large_counts_are_exact)
{
    uint64_t count = 0;
    ss_error err;
    SS_ASSERT_OK(ss_node_count(value_of("18446744073709551614"), 0, UINT64_MAX, &count, &err), err);
    ck_assert_uint_eq(count, UINT64_MAX - 1);
}

static const text_pair not_counts[] = {
    {"1,024", "f:1:6: key is '1,024'; a comma may group thousands or mark decimals"},
    {"010", "a leading zero means octal"},
    {"0", "f:1:6: key is '0'; it must be a whole number from 1 to 5000"},
    {"5001", "from 1 to 5000"},
    {"-1", "whole number"},
    {"8.5", "whole number"},
    {"1e99999", "whole number"},
    {"NaN", "whole number"},
    {"Infinity", "whole number"},
    {"0x10", "whole number"},
    {"1:30", "whole number"},
    {"true", "whole number"},
    {"''", "whole number"},
    {"[1]", "key is a list"},
    {"{a: 1}", "key is a map"},
};

SS_TEST_LOOP(a_bad_count_is_explained, SS_COUNT(not_counts))
{
    uint64_t count = 7;
    ss_error err;
    SS_ASSERT_FAILS(ss_node_count(value_of(not_counts[row].input), 1, 5000, &count, &err),
                    SS_EINPUT, err, not_counts[row].expected);
    ck_assert_uint_eq(count, 7);
}

SS_TEST(reals_keep_to_their_range)
{
    double real = 0;
    ss_error err;
    SS_ASSERT_OK(ss_node_real(value_of("0.1"), 0.1, 0.1, &real, &err), err);
    SS_ASSERT_OK(ss_node_real(value_of("{__float__: Infinity}"), 0, INFINITY, &real, &err), err);
    ck_assert(isinf(real));
    SS_ASSERT_FAILS(ss_node_real(value_of(".inf"), 0, 1, &real, &err), SS_EINPUT, err, "0 to 1");
    SS_ASSERT_FAILS(ss_node_real(value_of("NaN"), -INFINITY, INFINITY, &real, &err), SS_EINPUT, err,
                    "must be a number");
    SS_ASSERT_FAILS(ss_node_real(value_of("0,5"), 0, 1, &real, &err), SS_EINPUT, err, "a comma");
}

static const char *const booleans[][2] = {
    {"n", "Y"}, {"No", "yes"}, {"F", "t"}, {"'False '", "TRUE"}, {"OFF", "\"on\""}, {"0", "1"},
};

SS_TEST_LOOP(a_boolean_has_many_spellings, SS_COUNT(booleans))
{
    bool value = true;
    ss_error err;
    SS_ASSERT_OK(ss_node_bool(value_of(booleans[row][0]), &value, &err), err);
    ck_assert(!value);
    SS_ASSERT_OK(ss_node_bool(value_of(booleans[row][1]), &value, &err), err);
    ck_assert(value);
}

SS_TEST(a_wrong_type_is_refused_briefly)
{
    bool value = false;
    const char *text = NULL;
    ss_error err;
    SS_ASSERT_FAILS(ss_node_bool(value_of(repeated("yes", 999)), &value, &err), SS_EINPUT, err,
                    "...'; it must be true or false");
    SS_ASSERT_FAILS(ss_node_string(value_of("[a]"), &text, &err), SS_EINPUT, err, "key is a list");
}

SS_TEST(choices_take_any_case_and_suggest)
{
    static const char *const choices[] = {NULL, "full", "full_shard"};
    size_t index = 0;
    ss_error err;
    SS_ASSERT_OK(ss_node_choice(value_of("'FULL_SHARD '"), choices, 3, &index, &err), err);
    ck_assert_uint_eq(index, 2);
    SS_ASSERT_FAILS(ss_node_choice(value_of("ful_shrad"), choices, 3, &index, &err), SS_EINPUT, err,
                    "did you mean 'full_shard'? It must be one of: full, full_shard");
    SS_ASSERT_FAILS(ss_node_choice(value_of("[]"), choices, 3, &index, &err), SS_EINPUT, err,
                    "key is a list; it must be one of: full, full_shard");
}

SS_TEST(an_absent_value_keeps_the_default)
{
    uint64_t count = 7;
    ss_error err;
    ck_assert_ptr_null(value_of("null"));
    ck_assert_ptr_null(ss_node_get(value_of("[a]"), "a"));
    SS_ASSERT_OK(ss_node_count(ss_node_get(NULL, "a"), 0, 1, &count, &err), err);
    ck_assert_uint_eq(count, 7);
}

SS_TEST(a_clone_outlives_its_original)
{
    ss_arena *brief = ss_arena_create();
    ss_node *root = NULL;
    ss_error err;
    SS_ASSERT_OK(ss_parse_yaml(brief, "f", "a: [x, '1']", &root, &err), err);
    const ss_node *clone = ss_node_clone(arena, root);
    ss_arena_free(brief);
    ck_assert_str_eq(as_json(clone), "{\"a\": [\"x\", \"1\"]}");
}
