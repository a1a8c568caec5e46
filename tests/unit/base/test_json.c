#include <math.h>
#include <stdlib.h>

#include "common/base/limits.h"
#include "tests/unit/base/trees.h"

static ss_node *from_json(const char *text)
{
    ss_node *root = NULL;
    ss_error err;
    SS_ASSERT_OK(ss_parse_json(ss_test_arena(), "f", text, &root, &err), err);
    return root;
}

static const text_pair documents[] = {
    {" {\"a\":[1,-2.5e-3,true,null],\r\n\t\"\":{}} ",
     "{\"a\": [1, -2.5e-3, true, null], \"\": {}}"},
    {"[\"8\",\"null\",\"\",[]]", "[\"8\", \"null\", \"\", []]"},
    {"1000000000000000019884624838656", "1000000000000000019884624838656"},
    {"[NaN,Infinity,-Infinity]", "[\"NaN\", \"Infinity\", \"-Infinity\"]"},
    {"[{\"__float__\":\"Infinity\"}]", "[\"Infinity\"]"},
    {"\"\\u00e9\\ud83d\\ude00\\/\\t\\\"\x7F\"", "\"\xC3\xA9\xF0\x9F\x98\x80/\\u0009\\\"\\u007f\""},
};

SS_TEST_LOOP(json_is_read, SS_COUNT(documents))
{
    ck_assert_str_eq(as_json(from_json(documents[row].input)), documents[row].expected);
}

static void assert_refused(const char *text, const char *message)
{
    ss_node *root = NULL;
    ss_error err;
    SS_ASSERT_FAILS(ss_parse_json(ss_test_arena(), "f", text, &root, &err), SS_EINPUT, err,
                    message);
    ck_assert_ptr_null(root);
}

static const text_pair mistakes[] = {
    {"", "f:1:1: the JSON ends too early"},
    {"{\"a\": \"b", "f:1:9: the JSON ends too early; expected the string's closing quote"},
    {"{\"a\": 1\n \"b\": 2}", "f:2:2: not valid JSON: found `\"`, expected a comma or }"},
    {"[\"\xC3\xA9\" 1]", "f:1:6: not valid JSON"},
    {"{\"a\": 1,\n}", "f:1:8: JSON has no trailing comma"},
    {"{\"a\": 1, // why\n}", "f:1:10: JSON has no comments"},
    {"{'a': 1}", "expected a key in double quotes"},
    {"{\"a\" 1}", "expected a colon"},
    {"[True]", "f:1:2: not valid JSON: found `T`"},
    {"[010]", "no leading zero"},
    {"{} {}", "expected nothing after the one value"},
    {"{\"a\": 1,\n\"\\u0061\": 2}", "f:2:1: duplicate key 'a', first set on line 1"},
    {"\"C:\\models\"", "f:1:4: not a JSON escape"},
    {"\"\\u12", "not a JSON escape"},
    {"\"\\ud83d\"", "half of a surrogate pair"},
    {"\"\\u0000\"", "holds a NUL"},
    {"\"\xE9\"", "f:1:2: not valid UTF-8"},
};

SS_TEST_LOOP(json_mistakes_are_named, SS_COUNT(mistakes))
{
    assert_refused(mistakes[row].input, mistakes[row].expected);
}

SS_TEST(json_is_limited)
{
    assert_refused(repeated("[", 100000), "nesting is deeper");
    assert_refused(ss_format(arena, "[%s", repeated("0,", SS_MAX_VALUES)),
                   "more than the limit of 2,000,000 values");
}

SS_TEST(the_writer_places_commas)
{
    ss_text text = {.arena = arena};
    ss_json json = {.text = &text};
    ss_json_begin_object(&json, NULL);
    ss_json_begin_array(&json, "a");
    ss_json_end_array(&json);
    ss_json_count(&json, "b", UINT64_MAX);
    ss_json_real(&json, "c", 0.1);
    ss_json_real(&json, "d", INFINITY);
    ss_json_string(&json, "e", NULL);
    ss_json_string(&json, "f\"", "\x1B\xFF\xE2\x80\xA8");
    ss_json_end_object(&json);
    ck_assert_str_eq(ss_text_string(&text),
                     "{\"a\": [], \"b\": 18446744073709551615, \"c\": 0.1, \"d\": null, "
                     "\"e\": null, \"f\\\"\": \"\\u001b\xEF\xBF\xBD\\u2028\"}");
}

SS_TEST(written_reals_read_back_exactly)
{
    uint64_t seed = 1;
    for (int i = 0; i < 2000; i++) {
        double value = ldexp((double)ss_test_random(&seed, UINT64_C(1) << 53), i - 1060);
        ss_text text = {.arena = arena};
        ss_json_real(&(ss_json){.text = &text}, NULL, value);
        ck_assert_double_eq(strtod(from_json(ss_text_string(&text))->text, NULL), value);
    }
}
