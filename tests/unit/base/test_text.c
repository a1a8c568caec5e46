#include <fnmatch.h>

#include "common/base/lookup.h"
#include "tests/unit/harness.h"

SS_TEST(text_grows_by_pieces_of_any_length)
{
    ss_text text = {.arena = arena};
    ck_assert_str_eq(ss_text_string(&text), "");
    for (int width = 1; width <= 600; width++) {
        ss_text_printf(&text, "%*d", width, 7);
        ck_assert(ss_ends_with(ss_text_string(&text), "7"));
    }
    ck_assert_uint_eq(strlen(ss_text_string(&text)), 600 * 601 / 2);
    ck_assert_str_eq(ss_format(arena, "%s", ""), "");
}

SS_TEST(strings_are_added_once_and_joined)
{
    ss_strings items = {0};
    ss_strings_add_once(arena, &items, "a");
    ss_strings_add_once(arena, &items, "b");
    ss_strings_add_once(arena, &items, "a");
    ck_assert_str_eq(ss_join(arena, &items, ", "), "a, b");
    ck_assert(!ss_equal(NULL, NULL));
}

SS_TEST(controls_become_visible)
{
    ss_text text = {.arena = arena};
    ss_text_put(&text, "\x1B[2J\n\xC2\x9B\xFF\xC3\xA9");
    ss_text_put_character(&text, 0x202E);
    ck_assert_str_eq(ss_printable(arena, ss_text_string(&text)),
                     "\\x1b[2J\\n\\u009b\\xff\xC3\xA9\\u202e");
}

static const struct {
    const char *glob, *name;
    bool matches;
} globs[] = {
    {"*.weight", "model.layers.0.weight", true},
    {"layers.[0-3].*", "layers.4.mlp", false},
    {"layers.[!0-3].*", "layers.4.mlp", true},
    {"[^a]", "^", true},
    {"[]a]", "]", true},
    {"[a-]", "-", true},
    {"a[", "a[", true},
    {"a\\*", "a\\b", true},
    {"?", "\xC3\xA9", true},
    {"*a*a*a*a*a*a*a*a*a*a*a*a*b", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", false},
    {"A", "a", false},
};

SS_TEST_LOOP(globs_match_as_in_python, SS_COUNT(globs))
{
    ck_assert(ss_glob_matches(globs[row].glob, globs[row].name) == globs[row].matches);
}

static const char *random_word(uint64_t *seed, const char *const *pieces, size_t count)
{
    ss_text text = {.arena = ss_test_arena()};
    for (uint64_t left = ss_test_random(seed, 6); left > 0; left--)
        ss_text_put(&text, pieces[ss_test_random(seed, count)]);
    return ss_text_string(&text);
}

SS_TEST(globs_agree_with_the_c_library)
{
    static const char *const pieces[] = {"a", "b", ".", "*", "*", "?", "[a-b]", "[!a]"};
    uint64_t seed = 1;
    for (int i = 0; i < 5000; i++) {
        const char *glob = random_word(&seed, pieces, SS_COUNT(pieces));
        const char *name = random_word(&seed, pieces, 3);
        ck_assert_msg(ss_glob_matches(glob, name) == (fnmatch(glob, name, 0) == 0), "%s on %s",
                      glob, name);
    }
}

SS_TEST(misspellings_are_matched)
{
    static const char *const keys[] = {"gpu", "gpus_per_node", NULL, "seq_len"};
    ck_assert_pstr_eq(ss_nearest("gup", keys, SS_COUNT(keys)), "gpu");
    ck_assert_pstr_eq(ss_nearest("GPUS-PER-NODE", keys, SS_COUNT(keys)), "gpus_per_node");
    ck_assert_pstr_eq(ss_nearest("max_seq_length", keys, SS_COUNT(keys)), "seq_len");
    ck_assert_ptr_null(ss_nearest("optimizer", keys, SS_COUNT(keys)));
    ck_assert_ptr_null(ss_nearest(ss_format(arena, "%500s", "gpu"), keys, SS_COUNT(keys)));
}

SS_TEST(the_hash_is_fnv1a)
{
    ck_assert_uint_eq(ss_hash_string("foobar"), UINT64_C(0x85944171f73967e8));
}

SS_TEST(a_lookup_finds_what_it_was_given)
{
    ss_lookup lookup = {.arena = arena};
    ck_assert_ptr_null(ss_lookup_get(&lookup, "0"));
    int values[1000];
    for (size_t i = 0; i < SS_COUNT(values); i++)
        *ss_lookup_slot(&lookup, ss_format(arena, "%zu", i)) = &values[i];
    for (size_t i = 0; i < SS_COUNT(values); i++)
        ck_assert_ptr_eq(ss_lookup_get(&lookup, ss_format(arena, "%zu", i)), &values[i]);
    ss_lookup_reset(&lookup, 1);
    ck_assert_ptr_null(*ss_lookup_slot(&lookup, "0"));
}
