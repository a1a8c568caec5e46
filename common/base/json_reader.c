/* JSON as Python writes it: RFC 8259, with NaN and the infinities. No packaged library both accepts
 * those and keeps each value's position. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/document.h"
#include "common/base/file_window.h"
#include "common/base/number.h"
#include "common/base/size.h"
#include "common/base/tree.h"
#include "common/base/utf8.h"

#define ITEMS_BYTES (16 * SS_KIB) /* of text, after which the items' trees are freed */

typedef struct reader {
    ss_tree tree;
    const char *name;
    const char *next;
    uint32_t line;
    const char *counted; /* up to here the line has `columns` characters */
    uint32_t columns;
    ss_text string; /* the one being read */

    /* Only for a stream. */
    ss_file_window *window;
    const ss_list_reader *lists; /* NULL inside a wanted list */
    ss_tree items;
    uint64_t items_start, dropped_until; /* offsets in the file */
} reader;

static ss_status read_value(reader *r, uint32_t depth, ss_node **node_out);

static ss_position here(const reader *r)
{
    return (ss_position){r->name, r->line, r->columns + (uint32_t)(r->next - r->counted) + 1};
}

/* Afterwards the next number, word or escape is whole in memory. */
static void look_ahead(reader *r)
{
    if (!r->window || r->next < r->window->refill_at)
        return;
    r->columns += (uint32_t)(r->next - r->counted);
    r->counted = r->next;
    r->counted = r->next = ss_file_window_slide(r->window, r->next, here(r));
}

static void skip_spaces(reader *r)
{
    for (;; r->next++) {
        look_ahead(r);
        if (*r->next == '\n') {
            r->line++;
            r->columns = 0;
            r->counted = r->next + 1;
        } else if (*r->next != ' ' && *r->next != '\t' && *r->next != '\r') {
            return;
        }
    }
}

static bool take(reader *r, char wanted)
{
    skip_spaces(r);
    bool found = *r->next == wanted;
    r->next += found;
    return found;
}

static ss_status expect(const reader *r, const char *wanted)
{
    if (!*r->next)
        return ss_fail_at(r->tree.err, here(r), "the JSON ends too early; expected %s", wanted);
    if (*r->next == '#' || *r->next == '/')
        return ss_fail_at(r->tree.err, here(r), "JSON has no comments; remove this one");
    char shown[SS_SHOWN_MAX];
    ss_utf8_show(r->next, shown);
    return ss_fail_at(r->tree.err, here(r), "not valid JSON: found `%s`, expected %s", shown,
                      wanted);
}

static bool take_unicode_escape(reader *r, uint32_t *unit_out)
{
    char digits[5] = {0};
    if (!ss_starts_with(r->next, "\\u"))
        return false;
    for (size_t i = 0; i < 4; i++) {
        digits[i] = r->next[2 + i];
        if (!isxdigit((unsigned char)digits[i]))
            return false;
    }
    *unit_out = (uint32_t)strtoul(digits, NULL, 16);
    r->next += 6;
    return true;
}

static ss_status read_escape(reader *r)
{
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    ss_position at = here(r);
    const char *letter = r->next[1] ? strchr(letters, r->next[1]) : NULL;
    uint32_t code = 0;
    uint32_t low = 0;
    if (letter) {
        code = (uint32_t)meanings[letter - letters];
        r->next += 2;
    } else if (!take_unicode_escape(r, &code)) {
        return ss_fail_at(r->tree.err, at, "not a JSON escape; write a backslash as \\\\");
    } else if (ss_is_surrogate(code) &&
               !(take_unicode_escape(r, &low) && ss_join_surrogates(code, low, &code))) {
        return ss_fail_at(r->tree.err, at, "half of a surrogate pair; write the whole character");
    }
    ss_text_put_character(&r->string, code);
    return SS_OK;
}

static ss_status read_other_character(reader *r)
{
    uint32_t code = 0;
    size_t length = ss_utf8_decode(r->next, &code);
    if (length == 0)
        return ss_fail_at(r->tree.err, here(r), "not valid UTF-8; save the file as UTF-8");
    ss_text_append(&r->string, r->next, length);
    r->next += length;
    r->counted += length - 1;
    return SS_OK;
}

static ss_status read_string(reader *r, const char **text_out)
{
    ss_position at = here(r);
    r->string.length = 0;
    r->next++;
    for (;;) {
        size_t run = ss_plain_json_length(r->next);
        ss_text_append(&r->string, r->next, run);
        r->next += run;
        look_ahead(r);
        if (*r->next == '"')
            break;
        if (ss_plain_json_length(r->next))
            continue;
        if ((unsigned char)*r->next < ' ')
            return expect(r, "the string's closing quote");
        SS_TRY(*r->next == '\\' ? read_escape(r) : read_other_character(r));
    }
    r->next++;
    return ss_tree_copy_text(&r->tree, at, r->string.bytes, r->string.length, text_out);
}

static ss_status read_bare_value(reader *r, ss_node *node)
{
    static const char *const words[] = {"null", "true", "false", "NaN", "Infinity", "-Infinity"};
    const char *start = r->next;
    const char *end = ss_skip_json_number(start);
    for (size_t i = 0; !end && i < SS_COUNT(words); i++) {
        if (ss_starts_with(start, words[i]))
            end = start + strlen(words[i]);
    }
    if (!end)
        return expect(r, "a value: text in double quotes, a number, true, false or null");
    if (isdigit((unsigned char)*end) && end[-1] == '0')
        return ss_fail_at(r->tree.err, here(r), "a JSON number has no leading zero; leave it out");
    r->next = end;
    if (*start != 'n') {
        node->kind = SS_NODE_SCALAR;
        node->text = ss_copy_string(r->tree.arena, start, (size_t)(end - start));
    }
    return SS_OK;
}

static ss_status read_items(reader *r, uint32_t depth, ss_node *parent, bool hands_over);

static ss_status read_wanted_list(reader *r, uint32_t depth, ss_node **node_out)
{
    SS_TRY(ss_tree_add(&r->tree, here(r), depth, node_out));
    (*node_out)->kind = SS_NODE_LIST;
    r->dropped_until = ss_file_window_offset(r->window, ++r->next);
    return read_items(r, depth + 1, *node_out, true);
}

static ss_status read_member(reader *r, uint32_t depth, ss_node **node_out)
{
    if (*r->next != '"')
        return expect(r, "a key in double quotes");
    ss_position key_at = here(r);
    const char *key = NULL;
    SS_TRY(read_string(r, &key));
    if (!take(r, ':'))
        return expect(r, "a colon");
    skip_spaces(r);
    bool is_wanted = *r->next == '[' && r->lists && r->lists->wants(r->lists->context, key, depth);
    SS_TRY(is_wanted ? read_wanted_list(r, depth, node_out) : read_value(r, depth, node_out));
    (*node_out)->key = key;
    (*node_out)->key_at = key_at;
    return SS_OK;
}

/* Read an item into a tree of its own, which the limits count with the document's. */
static ss_status hand_over_item(reader *r, uint32_t depth)
{
    uint64_t start = ss_file_window_offset(r->window, r->next);
    if (!r->items.arena || start - r->items_start > ITEMS_BYTES) {
        ss_arena_free(r->items.arena);
        r->items = ss_tree_start(ss_arena_create(), r->tree.err);
        r->items_start = start;
    }
    ss_tree document = r->tree;
    const ss_list_reader *lists = r->lists;
    ss_node *item = NULL;
    r->tree = r->items;
    r->tree.values = document.values;
    r->lists = NULL;
    ss_status status = read_value(r, depth, &item);
    r->items = r->tree;
    r->tree = document;
    r->lists = lists;
    r->window->dropped += ss_file_window_offset(r->window, r->next) - r->dropped_until;
    r->dropped_until = ss_file_window_offset(r->window, r->next);
    return status == SS_OK ? lists->take(lists->context, item) : status;
}

static ss_status read_item(reader *r, uint32_t depth, ss_node *parent)
{
    ss_node *item = NULL;
    SS_TRY(parent->kind == SS_NODE_MAP ? read_member(r, depth, &item)
                                       : read_value(r, depth, &item));
    SS_PUSH(r->tree.arena, parent->items, item);
    return SS_OK;
}

static ss_status read_items(reader *r, uint32_t depth, ss_node *parent, bool hands_over)
{
    bool is_map = parent->kind == SS_NODE_MAP;
    char closer = is_map ? '}' : ']';
    for (bool closed = take(r, closer); !closed;) {
        SS_TRY(hands_over ? hand_over_item(r, depth) : read_item(r, depth, parent));
        closed = take(r, closer);
        ss_position comma_at = here(r);
        if (!closed && !take(r, ','))
            return expect(r, is_map ? "a comma or }" : "a comma or ]");
        if (!closed && take(r, closer))
            return ss_fail_at(r->tree.err, comma_at, "JSON has no trailing comma; remove it");
    }
    return is_map ? ss_tree_close_map(&r->tree, parent) : SS_OK;
}

static ss_status read_value(reader *r, uint32_t depth, ss_node **node_out)
{
    skip_spaces(r);
    SS_TRY(ss_tree_add(&r->tree, here(r), depth, node_out));
    ss_node *node = *node_out;
    if (*r->next == '"') {
        node->kind = SS_NODE_SCALAR;
        node->quoted = true;
        return read_string(r, &node->text);
    }
    if (*r->next != '{' && *r->next != '[')
        return read_bare_value(r, node);
    node->kind = *r->next++ == '{' ? SS_NODE_MAP : SS_NODE_LIST;
    return read_items(r, depth + 1, node, false);
}

static ss_status read_document(reader *r, ss_node **root_out)
{
    ss_node *root = NULL;
    SS_TRY(read_value(r, 0, &root));
    skip_spaces(r);
    if (*r->next)
        return expect(r, "nothing after the one value");
    *root_out = root;
    return SS_OK;
}

static reader start_reader(ss_arena *arena, const char *name, const char *text, ss_error *err)
{
    return (reader){.tree = ss_tree_start(arena, err),
                    .name = name,
                    .next = text,
                    .line = 1,
                    .counted = text,
                    .string = {.arena = arena}};
}

ss_status ss_parse_json(ss_arena *arena, const char *name, const char *text, ss_node **root_out,
                        ss_error *err)
{
    reader r = start_reader(arena, name, text, err);
    return read_document(&r, root_out);
}

ss_status ss_stream_json(ss_arena *arena, const char *name, FILE *file, const ss_list_reader *lists,
                         ss_node **root_out, ss_error *err)
{
    ss_file_window window;
    reader r = start_reader(arena, name, ss_file_window_open(arena, file, name, &window), err);
    r.window = &window;
    r.lists = lists;
    ss_status status = read_document(&r, root_out);
    ss_arena_free(r.items.arena);
    if (!window.failed)
        return status;
    *err = window.err;
    return SS_EINPUT;
}
