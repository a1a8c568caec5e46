/* The result is compared as its JSON, so that `expect` speaks of exactly what `--json` shows. */
#include "common/report/expect.h"

#include <strings.h>

#include "common/base/document.h"
#include "common/base/number.h"
#include "common/base/size.h"
#include "common/report/json.h"

#define MOST_QUOTED 120

static bool scalars_match(const ss_node *expected, const ss_node *actual)
{
    uint64_t bytes = 0;
    long double wanted = 0;
    long double found = 0;
    if (strcasecmp(expected->text, actual->text) == 0)
        return true;
    if (actual->quoted || !ss_scan_number(actual->text, &found))
        return false;
    const char *rest = ss_scan_number(expected->text, &wanted);
    if (rest && !*rest)
        return wanted == found;
    return ss_parse_size(expected->text, &bytes) && (long double)bytes == found;
}

static bool matches(const ss_node *expected, const ss_node *actual);

/* NOLINTBEGIN(misc-no-recursion): nesting is limited */
static bool has_match(const ss_node *expected, const ss_node *list)
{
    SS_EACH (item, list->items)
        if (matches(expected, *item))
            return true;
    return false;
}

/* A list of maps need only have a match for each one expected; any other list is compared whole. */
static bool lists_match(const ss_node *expected, const ss_node *actual)
{
    bool by_search = expected->items.count && expected->items.at[0]->kind == SS_NODE_MAP;
    if (!by_search && expected->items.count != actual->items.count)
        return false;
    for (size_t i = 0; i < expected->items.count; i++)
        if (by_search ? !has_match(expected->items.at[i], actual)
                      : !matches(expected->items.at[i], actual->items.at[i]))
            return false;
    return true;
}

static bool matches(const ss_node *expected, const ss_node *actual)
{
    if (!actual || expected->kind != actual->kind)
        return !actual && expected->kind == SS_NODE_NULL;
    if (expected->kind == SS_NODE_SCALAR)
        return scalars_match(expected, actual);
    if (expected->kind == SS_NODE_LIST)
        return lists_match(expected, actual);
    SS_EACH (entry, expected->items)
        if (!matches(*entry, ss_node_get(actual, (*entry)->key)))
            return false;
    return true;
}

static const char *quote(ss_arena *arena, const ss_node *node)
{
    ss_text text = {.arena = arena};
    if (!node)
        return "absent";
    ss_json_node(&(ss_json){.text = &text}, NULL, node);
    return ss_format(arena, "%.*s%s", MOST_QUOTED, text.bytes,
                     text.length > MOST_QUOTED ? "..." : "");
}

/* The item that an expected one most likely means: the one that shares its first field. */
static const ss_node *counterpart(const ss_node *expected, const ss_node *list)
{
    const ss_node *field = expected->items.count ? expected->items.at[0] : NULL;
    SS_EACH (item, list->items)
        if (field && field->key && matches(field, ss_node_get(*item, field->key)))
            return *item;
    return NULL;
}

/* Name the innermost fields that differ. */
static void compare(ss_arena *arena, const char *path, const ss_node *expected,
                    const ss_node *actual, ss_strings *differences)
{
    if (matches(expected, actual))
        return;
    size_t before = differences->count;
    for (size_t i = 0; actual && expected->kind == actual->kind && i < expected->items.count; i++) {
        const ss_node *item = expected->items.at[i];
        if (expected->kind == SS_NODE_MAP)
            compare(arena, ss_format(arena, "%s.%s", path, item->key), item,
                    ss_node_get(actual, item->key), differences);
        else if (item->kind == SS_NODE_MAP && !has_match(item, actual))
            compare(arena, ss_format(arena, "%s.%zu", path, i + 1), item, counterpart(item, actual),
                    differences);
    }
    if (differences->count == before)
        SS_PUSH(arena, *differences,
                ss_format(arena, "%s is %s, not %s", path, quote(arena, actual),
                          quote(arena, expected)));
}
/* NOLINTEND(misc-no-recursion) */

static bool expects_kind(const ss_node *expect, const char *kind)
{
    const ss_node *findings = ss_node_get(expect, "findings");
    for (size_t i = 0; findings && i < findings->items.count; i++)
        if (ss_node_spells(ss_node_get(findings->items.at[i], "kind"), kind))
            return true;
    return ss_node_spells(ss_node_get(expect, "kind"), kind);
}

static void find_surprises(ss_arena *arena, const ss_result *result, ss_strings *differences)
{
    const ss_node *expect = result->job->expect;
    bool names_kinds = ss_node_get(expect, "findings") || ss_node_get(expect, "kind");
    if (!names_kinds && ss_node_spells(ss_node_get(expect, "verdict"), "fails"))
        return;
    SS_EACH (finding, result->findings)
        if (ss_is_error(finding) && !expects_kind(expect, ss_finding_kind_name(finding->kind)))
            SS_PUSH(arena, *differences,
                    ss_format(arena, "the error %s is not expected",
                              ss_finding_kind_name(finding->kind)));
}

ss_strings ss_expect_differences(ss_arena *arena, const ss_result *result)
{
    ss_strings differences = {0};
    ss_text text = {.arena = arena};
    ss_node *actual = NULL;
    ss_error err;
    ss_result_write_json(&(ss_json){.text = &text}, NULL, result);
    if (ss_parse_json(arena, "the result", ss_text_string(&text), &actual, &err) != SS_OK) {
        SS_PUSH(arena, differences, ss_format(arena, "%s", err.message));
        return differences;
    }
    const ss_node *findings = ss_node_get(actual, "findings");
    const ss_node *leading = findings->items.count ? findings->items.at[0] : NULL;
    const ss_node *expect = result->job->expect;
    for (size_t i = 0; expect && i < expect->items.count; i++) {
        const ss_node *field = expect->items.at[i];
        const ss_node *found = ss_node_get(actual, field->key);
        compare(arena, field->key, field, found ? found : ss_node_get(leading, field->key),
                &differences);
    }
    find_surprises(arena, result, &differences);
    return differences;
}
