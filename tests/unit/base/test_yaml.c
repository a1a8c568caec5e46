#include "common/base/limits.h"
#include "tests/unit/base/trees.h"

static const text_pair documents[] = {
    {"", "null"},
    {"# only a comment\n", "null"},
    {"a: 1\nb: [x, '2', ~, True]\nc:\n",
     "{\"a\": 1, \"b\": [\"x\", \"2\", null, true], \"c\": null}"},
    {"a: 'null'\nb: none\nc: !!str 8\n", "{\"a\": \"null\", \"b\": \"none\", \"c\": \"8\"}"},
    {"a: !!python/tuple [1, !!float 2]", "{\"a\": [1, 2]}"},
    {"a: 1  \t\n\t\nb: 2\n\t", "{\"a\": 1, \"b\": 2}"},
    {"---\n---\na: 1\n---\n", "{\"a\": 1}"},
    {"a: |\n  x\n  y\n", "{\"a\": \"x\\ny\\n\"}"},
    {"a: &n [1]\nb: *n", "{\"a\": [1], \"b\": [1]}"},
    {"[&n 1, *n, &n 2, *n]", "[1, 1, 2, 2]"},
    {"- &a {x: 1, y: 1}\n- <<: *a\n  y: 2", "[{\"x\": 1, \"y\": 1}, {\"y\": 2, \"x\": 1}]"},
    {"<<: [{x: 1}, {x: 2, y: 2}]", "{\"x\": 1, \"y\": 2}"},
    {"'<<': 1", "{\"<<\": 1}"},
    {"\t{\n\t\t\"a\": \"\\ud83d\\ude00\"\n\t}", "{\"a\": \"\xF0\x9F\x98\x80\"}"},
    {"{\"a\": bare}", "{\"a\": \"bare\"}"},
};

SS_TEST_LOOP(yaml_is_read, SS_COUNT(documents))
{
    ck_assert_str_eq(as_json(from_yaml(documents[row].input)), documents[row].expected);
}

static void assert_refused(const char *text, const char *message)
{
    ss_node *root = NULL;
    ss_error err;
    SS_ASSERT_FAILS(ss_parse_yaml(ss_test_arena(), "f", text, &root, &err), SS_EINPUT, err,
                    message);
    ck_assert_ptr_null(root);
}

static const text_pair mistakes[] = {
    {"a: 1\nb: 2\na: 3", "f:3:1: duplicate key 'a', first set on line 1"},
    {"\xC3\xA9:\n\tb: 1", "f:2:1: YAML allows no tab here"},
    {"a: 1\n\tb: 1", "f:2:1: YAML allows no tab here"},
    {"a:\n\xC2\xA0 b: 1", "f:2:1: this line is indented with no-break spaces"},
    {"a:\xC2\xA0x\nb: 1", "f:1:2: a no-break space follows the colon"},
    {"{a:\xC2\xA0x}", "f:1:2: a no-break space follows the colon"},
    {"```yaml\na: 1\n```", "f:1:1: this is Markdown's fence"},
    {"a: 1\n---\nb: 2", "f:2:1: a second YAML document"},
    {"a: *b", "f:1:4: the alias *b has no finished anchor"},
    {"a: &b [*b]", "f:1:8: the alias *b has no finished anchor"},
    {"a: [*.weight]", "quote any text that starts with *"},
    {"<<: 3", "f:1:5: << merges only maps"},
    {"<<: {}\n<<: {}", "f:2:1: duplicate key '<<'"},
    {"a: {{ size }}", "f:1:5: a key must be a piece of text"},
    {"a: !include b.yaml", "f:1:4: the tag !include is not supported"},
    {"a: !!python/object:x {}", "the tag !!python/object:x is not supported"},
    {"%TAG ! x\n---\na: 1", "f:1:1: %TAG is not supported"},
    {"a: \"\\0\"", "f:1:4: this text holds a NUL"},
    {"a: 1\n\xC3\xA9: \x1B[0m", "f:2:4: not valid YAML: control characters"},
    {"a: b: c", "f:1:5: not valid YAML: mapping values"},
    {"a: 'b\nc: 1\n", "that starts on line 1; close the quote"},
    {"a: [1, 2\nb: 1\n", "close the bracket"},
    {"{\n\t\"a\": 1\n\t\"b\": 2\n}", "f:3:2: not valid JSON: found `\"`, expected a comma"},
};

SS_TEST_LOOP(yaml_mistakes_are_named, SS_COUNT(mistakes))
{
    assert_refused(mistakes[row].input, mistakes[row].expected);
}

SS_TEST(yaml_keeps_positions)
{
    const ss_node *inner =
        ss_node_get(ss_node_get(from_yaml("a:\n  \xC3\xA9:   x"), "a"), "\xC3\xA9");
    ck_assert_str_eq(inner->at.file, "f");
    ck_assert(inner->key_at.line == 2 && inner->key_at.column == 3);
    ck_assert(inner->at.line == 2 && inner->at.column == 8);
}

SS_TEST(an_alias_is_a_copy)
{
    ss_node *root = from_yaml("[&a {x: 1}, *a]");
    root->items.at[1]->items.at[0]->text = "2";
    ck_assert_str_eq(as_json(root), "[{\"x\": 1}, {\"x\": 2}]");
}

static const char *nested(const char *inner, size_t levels)
{
    return ss_format(ss_test_arena(), "%s%s%s", repeated("[", levels), inner,
                     repeated("]", levels));
}

SS_TEST(nesting_is_limited)
{
    ck_assert_int_eq(from_yaml(nested("x", SS_MAX_NESTING))->kind, SS_NODE_LIST);
    assert_refused(nested("x", SS_MAX_NESTING + 1), "nesting is deeper");
    assert_refused(repeated("[", 100000), "nesting is deeper");
    assert_refused(repeated("- ", 100000), "nesting is deeper");
    assert_refused(ss_format(arena, "a: &a %s\nb: %s", nested("x", 40), nested("*a", 40)),
                   "nesting is deeper");
}

SS_TEST(aliases_are_limited)
{
    ss_text bomb = {.arena = arena};
    ss_text_put(&bomb, "- &a0 x\n");
    for (int i = 0; i < 40; i++)
        ss_text_printf(&bomb, "- &a%d [*a%d, *a%d]\n", i + 1, i, i);
    assert_refused(ss_text_string(&bomb), "aliases and merges expand past the limit");
    assert_refused(ss_format(arena, "[&a %s%s]", repeated("x", 100000), repeated(", *a", 200)),
                   "aliases and merges expand past the limit");
}

SS_TEST(merges_are_limited)
{
    ss_text text = {.arena = arena};
    ss_text_put(&text, repeated("<<: {", 50));
    for (int i = 0; i < SS_MAX_ALIAS_VALUES / 40; i++)
        ss_text_printf(&text, "k%d: x, ", i);
    ss_text_put(&text, repeated("}", 50));
    assert_refused(ss_text_string(&text), "aliases and merges expand past the limit");
}

SS_TEST(a_duplicate_is_found_in_a_large_map)
{
    ss_text text = {.arena = arena};
    for (int i = 0; i < 50000; i++)
        ss_text_printf(&text, "k%d: &a%d x\n", i, i);
    ss_text_put(&text, "k7: *a9\n");
    assert_refused(ss_text_string(&text), "f:50001:1: duplicate key 'k7', first set on line 8");
}
