#include "common/model/tree_lines.h"

#include <string.h>

#define DIGITS "0123456789"
#define NO_BREAK_SPACE "\xc2\xa0"

/* Python's names may hold letters of any script. */
static bool is_name_byte(const char *at)
{
    unsigned char byte = (unsigned char)*at;
    if (byte >= 0x80)
        return !ss_starts_with(at, NO_BREAK_SPACE);
    return byte == '_' || (byte >= '0' && byte <= '9') || (byte >= 'a' && byte <= 'z') ||
           (byte >= 'A' && byte <= 'Z');
}

size_t ss_tree_class_length(const char *text)
{
    size_t length = 0;
    if (strspn(text, DIGITS))
        return 0;
    while (is_name_byte(text + length) ||
           (length && text[length] == '.' && is_name_byte(text + length + 1)))
        length++;
    return length;
}

size_t ss_tree_label_length(const char *text)
{
    if (*text != '(')
        return 0;
    size_t name = strcspn(text + 1, "()");
    return name && ss_starts_with(text + 1 + name, "):") ? name + 3 : 0;
}

const char *ss_tree_skip_blanks(const char *text)
{
    for (;;) {
        text += strspn(text, " \t\r");
        if (!ss_starts_with(text, NO_BREAK_SPACE))
            return text;
        text += strlen(NO_BREAK_SPACE);
    }
}

/* The first `length` bytes of `text`, without blanks at their end. */
static const char *trimmed(ss_arena *arena, const char *text, size_t length)
{
    for (;;) {
        if (length >= 1 && strchr(" \t\r", text[length - 1]))
            length -= 1;
        else if (length >= 2 && ss_starts_with(text + length - 2, NO_BREAK_SPACE))
            length -= 2;
        else
            return ss_copy_string(arena, text, length);
    }
}

static ss_strings split_lines(ss_arena *arena, const char *text)
{
    ss_strings lines = {0};
    while (*text) {
        size_t length = strcspn(text, "\n");
        SS_PUSH(arena, lines, trimmed(arena, text, length));
        text += length + (text[length] == '\n');
    }
    return lines;
}

/* Where the "Class(" that ends this line starts, or NULL. */
static const char *find_opening(const char *line)
{
    size_t end = strlen(line);
    if (!end || line[--end] != '(')
        return NULL;
    for (const char *at = line; *at;) {
        size_t length = ss_tree_class_length(at);
        if (length && at + length == line + end)
            return at;
        at += length ? length : strspn(at + 1, DIGITS) + 1;
    }
    return NULL;
}

static bool starts_module(const char *text)
{
    size_t count = strspn(text, DIGITS);
    if (count)
        return ss_starts_with(text + count, " x ");
    size_t length = ss_tree_class_length(text);
    return (length && text[length] == '(') || ss_starts_with(text, "Parameter containing:");
}

bool ss_tree_is_child(const char *text)
{
    size_t length = ss_tree_label_length(text);
    return length && starts_module(ss_tree_skip_blanks(text + length));
}

bool ss_tree_starts_model(const char *text)
{
    return !ss_tree_is_child(text) && find_opening(text);
}

/* Where "(name): Class(" starts in this line, or NULL. */
static const char *find_child(const char *line)
{
    for (const char *at = strchr(line, '('); at; at = strchr(at + 1, '(')) {
        if (ss_tree_is_child(at))
            return at;
    }
    return NULL;
}

/* The length of the time of day, such as "10:04:59,120", that `text` starts with; or 0. */
static size_t clock_length(const char *text)
{
    for (const char *pattern = "00:00:00", *at = text; *pattern; pattern++, at++) {
        if (*pattern == ':' ? *at != ':' : (*at < '0' || *at > '9'))
            return 0;
    }
    size_t length = strlen("00:00:00");
    if (text[length] == '.' || text[length] == ',')
        length += 1 + strspn(text + length + 1, DIGITS);
    return length;
}

/* What follows `prefix` in a line, or NULL if another rank or logger wrote it. Times may differ. */
static const char *after_prefix(const char *line, const char *prefix)
{
    while (*prefix) {
        if (clock_length(prefix) && clock_length(line)) {
            prefix += clock_length(prefix);
            line += clock_length(line);
        } else if (*prefix++ != *line++) {
            return NULL;
        }
    }
    return line;
}

static ss_tree_line line_from(const char *path, const ss_strings *all, size_t index,
                              const char *from)
{
    const char *text = ss_tree_skip_blanks(from);
    ss_position at = {path, (uint32_t)index + 1, (uint32_t)(text - all->at[index]) + 1};
    return (ss_tree_line){text, at, (uint32_t)(text - from)};
}

/* A model with no children is one line, "Class(arguments)". */
static ss_tree_lines find_lone_module(ss_arena *arena, const char *path, const ss_strings *all)
{
    ss_tree_lines lines = {0};
    for (size_t i = 0; i < all->count && !lines.count; i++) {
        ss_tree_line line = line_from(path, all, i, all->at[i]);
        size_t length = ss_tree_class_length(line.text);
        if (length && line.text[length] == '(' && ss_ends_with(line.text, ")"))
            SS_PUSH(arena, lines, line);
    }
    return lines;
}

/* The first child's line shows what the log puts before every line. The root's own line may have
 * more before it, as when a logger or an f-string prints the model. */
ss_tree_lines ss_tree_find_lines(ss_arena *arena, const char *path, const char *text)
{
    ss_strings all = split_lines(arena, text);
    ss_tree_line root = {0};
    const char *prefix = NULL;
    for (size_t i = 0; i < all.count && !prefix; i++) {
        const char *child = find_child(all.at[i]);
        const char *opening = find_opening(all.at[i]);
        if (child && root.text)
            prefix = trimmed(arena, all.at[i], (size_t)(child - all.at[i]));
        else if (opening) /* a child with no root above it is kept whole, for the parser to refuse
                           */
            root = line_from(path, &all, i, child ? child : opening);
    }
    ss_tree_lines lines = {0};
    if (!prefix)
        return root.text ? lines : find_lone_module(arena, path, &all);

    SS_PUSH(arena, lines, root);
    for (size_t i = root.at.line; i < all.count; i++) {
        const char *rest = after_prefix(all.at[i], prefix);
        if (rest && *rest)
            SS_PUSH(arena, lines, line_from(path, &all, i, rest));
    }
    return lines;
}
