/* JSON that is longer than the reader's window. */
#include "common/base/limits.h"
#include "common/base/size.h"
#include "tests/unit/base/trees.h"

static bool wants_long(void *context, const char *key, uint32_t depth)
{
    (void)context;
    return depth == 1 && ss_equal(key, "long");
}

static ss_status describe(void *context, const ss_node *item)
{
    ss_text_printf(context, "%u:%u %s\n", item->at.line, item->at.column, as_json(item));
    return SS_OK;
}

static ss_status stream(const char *text, ss_text *items, ss_node **root_out, ss_error *err)
{
    FILE *file = fmemopen((char *)text, strlen(text), "r");
    ck_assert_ptr_nonnull(file);
    ss_list_reader lists = {items, wants_long, describe};
    ss_status status = ss_stream_json(ss_test_arena(), "f", file, &lists, root_out, err);
    ck_assert_int_eq(fclose(file), 0);
    return status;
}

SS_TEST_LOOP(a_stream_gives_what_the_tree_holds_wherever_it_is_cut, 8)
{
    const char *item = "{\"long\": [-12345.5e3, true], \"\xC3\xA9\": \"a\\ud83d\\ude00\"},";
    const char *text = ss_format(arena, "{\"a\": 1,%s\"long\": [%s\n\"%s\",%s 0], \"b\": [2]}",
                                 repeated(" ", 7 * row), repeated(item, 3000),
                                 repeated("\xC3\xA9x\\n", 30000), repeated(" \n", 70000));
    ss_text streamed = {.arena = arena};
    ss_text offered = {.arena = arena};
    ss_node *root = NULL;
    ss_error err;
    SS_ASSERT_OK(stream(text, &streamed, &root, &err), err);
    ck_assert_str_eq(as_json(root), "{\"a\": 1, \"long\": [], \"b\": [2]}");
    SS_ASSERT_OK(ss_offer_lists(from_yaml(text), &(ss_list_reader){&offered, wants_long, describe}),
                 err);
    ck_assert(ss_ends_with(streamed.bytes, "70002:2 0\n"));
    ck_assert(ss_equal(streamed.bytes, offered.bytes));
}

SS_TEST(only_the_wanted_lists_may_be_long)
{
    const char *list =
        repeated(ss_format(arena, "0,%s", repeated(" ", SS_KIB)), (SS_MAX_HELD_MIB + 1) * SS_KIB);
    ss_text items = {.arena = arena};
    ss_node *root = NULL;
    ss_error err;
    SS_ASSERT_OK(stream(ss_format(arena, "{\"long\": [%s 0]}", list), &items, &root, &err), err);
    SS_ASSERT_FAILS(stream(ss_format(arena, "{\"other\": [%s 0]}", list), &items, &root, &err),
                    SS_EINPUT, err, "limit of 16 MiB");
    SS_ASSERT_FAILS(stream(ss_format(arena, "{\"long\": [[%s 0]]}", list), &items, &root, &err),
                    SS_EINPUT, err, "limit of 16 MiB");
}
