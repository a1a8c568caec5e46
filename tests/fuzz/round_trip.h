/* What must hold for every tree that a parser returns. */
#ifndef SS_TESTS_ROUND_TRIP_H
#define SS_TESTS_ROUND_TRIP_H

#include <math.h>

#include "common/base/document.h"
#include "common/base/json_writer.h"
#include "common/base/size.h"

static inline const char *tree_as_json(ss_arena *arena, const ss_node *root)
{
    ss_text text = {.arena = arena};
    ss_json_node(&(ss_json){.text = &text}, NULL, root);
    return ss_text_string(&text);
}

/* A count is also a real and a size, of the same value. */
static inline void check_values(const ss_node *node)
{
    ss_error err;
    uint64_t count = 0;
    uint64_t bytes = 0;
    double real = NAN;
    bool is_size = node->text && ss_parse_size(node->text, &bytes);
    bool is_real = ss_node_real(node, -INFINITY, INFINITY, &real, &err) == SS_OK;
    if (ss_node_count(node, 0, UINT64_MAX, &count, &err) == SS_OK)
        SS_INVARIANT(is_size && bytes == count && is_real && real == (double)count);
    SS_INVARIANT(node->at.line > 0 && node->at.column > 0);
    SS_EACH (item, node->items)
        check_values(*item);
}

/* Written as JSON, the tree reads back to the same. */
static inline void check_tree(ss_arena *arena, const ss_node *root)
{
    check_values(root);
    const char *written = tree_as_json(arena, root);
    ss_node *again = NULL;
    ss_error err;
    SS_INVARIANT(ss_parse_json(arena, "again", written, &again, &err) == SS_OK);
    SS_INVARIANT(ss_equal(tree_as_json(arena, again), written));
}

#endif
