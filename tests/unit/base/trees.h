/* Helpers for the tests of trees. */
#ifndef SS_TESTS_TREES_H
#define SS_TESTS_TREES_H

#include "common/base/document.h"
#include "common/base/json_writer.h"
#include "tests/unit/harness.h"

typedef struct text_pair {
    const char *input, *expected;
} text_pair;

static inline const char *as_json(const ss_node *node)
{
    ss_text text = {.arena = ss_test_arena()};
    ss_json_node(&(ss_json){.text = &text}, NULL, node);
    return ss_text_string(&text);
}

static inline ss_node *from_yaml(const char *text)
{
    ss_node *root = NULL;
    ss_error err;
    SS_ASSERT_OK(ss_parse_yaml(ss_test_arena(), "f", text, &root, &err), err);
    return root;
}

static inline const char *repeated(const char *piece, size_t times)
{
    ss_text text = {.arena = ss_test_arena()};
    for (size_t i = 0; i < times; i++)
        ss_text_put(&text, piece);
    return ss_text_string(&text);
}

#endif
