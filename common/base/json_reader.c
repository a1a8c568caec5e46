/* JSON as Python writes it: RFC 8259, with NaN and the infinities. No packaged library both accepts
 * those and keeps each value's position. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/document.h"
#include "common/base/number.h"
#include "common/base/tree.h"
#include "common/base/utf8.h"

typedef struct reader {
    ss_tree tree;
    const char *name;
    const char *next;
    uint32_t line;
    const char
        *line_start; /* moved on past each wide character, so that columns count those once */
    ss_text string;  /* the one being read */
} reader;

static ss_status read_value(reader *r, uint32_t depth, ss_node **node_out);

static ss_position here(const reader *r)
{
    return (ss_position){r->name, r->line, (uint32_t)(r->next - r->line_start) + 1};
}

static void skip_spaces(reader *r)
{
    for (; *r->next == ' ' || *r->next == '\n' || *r->next == '\t' || *r->next == '\r'; r->next++) {
        if (*r->next == '\n') {
            r->line++;
            r->line_start = r->next + 1;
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
    r->line_start += length - 1;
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
        if (*r->next == '"')
            break;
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

static ss_status read_member(reader *r, uint32_t depth, ss_node **node_out)
{
    if (*r->next != '"')
        return expect(r, "a key in double quotes");
    ss_position key_at = here(r);
    const char *key = NULL;
    SS_TRY(read_string(r, &key));
    if (!take(r, ':'))
        return expect(r, "a colon");
    SS_TRY(read_value(r, depth, node_out));
    (*node_out)->key = key;
    (*node_out)->key_at = key_at;
    return SS_OK;
}

static ss_status read_items(reader *r, uint32_t depth, ss_node *parent)
{
    bool is_map = parent->kind == SS_NODE_MAP;
    char closer = is_map ? '}' : ']';
    for (bool closed = take(r, closer); !closed;) {
        ss_node *item = NULL;
        SS_TRY(is_map ? read_member(r, depth, &item) : read_value(r, depth, &item));
        SS_PUSH(r->tree.arena, parent->items, item);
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
    return read_items(r, depth + 1, node);
}

ss_status ss_parse_json(ss_arena *arena, const char *name, const char *text, ss_node **root_out,
                        ss_error *err)
{
    reader r = {.tree = ss_tree_start(arena, err),
                .name = name,
                .next = text,
                .line = 1,
                .line_start = text,
                .string = {.arena = arena}};
    ss_node *root = NULL;
    SS_TRY(read_value(&r, 0, &root));
    skip_spaces(&r);
    if (*r.next)
        return expect(&r, "nothing after the one value");
    *root_out = root;
    return SS_OK;
}
