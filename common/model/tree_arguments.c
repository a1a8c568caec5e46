#include "common/model/tree_arguments.h"

#include <stdlib.h>
#include <string.h>

#include "common/model/tree_lines.h"

#define MAX_SIZE (UINT64_C(1) << 40)

static size_t argument_length(const char *text)
{
    size_t length = 0;
    for (size_t depth = 0; text[length]; length++) {
        if (strchr("([{", text[length]))
            depth++;
        else if (depth && strchr(")]}", text[length]))
            depth--;
        else if (!depth && strchr(",\n", text[length]))
            break;
    }
    return length;
}

static ss_argument read_argument(ss_arena *arena, const char *text, size_t length)
{
    while (length && text[length - 1] == ' ')
        length--;
    char *copy = ss_copy_string(arena, text, length);
    size_t key = ss_tree_class_length(copy);
    const char *sign = ss_tree_skip_blanks(copy + key);
    if (!key || *sign != '=')
        return (ss_argument){NULL, copy};
    copy[key] = '\0';
    return (ss_argument){copy, ss_tree_skip_blanks(sign + 1)};
}

ss_arguments ss_arguments_split(ss_arena *arena, const char *text)
{
    ss_arguments arguments = {0};
    while (*text) {
        text = ss_tree_skip_blanks(text);
        size_t length = argument_length(text);
        if (length)
            SS_PUSH(arena, arguments.items, read_argument(arena, text, length));
        text += length + (text[length] != '\0');
    }
    return arguments;
}

const char *ss_argument_text(const ss_arguments *arguments, size_t position, const char *key)
{
    SS_EACH (argument, arguments->items) {
        if (ss_equal(argument->key, key))
            return argument->value;
    }
    if (position < arguments->items.count && !arguments->items.at[position].key)
        return arguments->items.at[position].value;
    return NULL;
}

bool ss_parse_shape(const char *text, ss_shape *shape_out)
{
    ss_shape shape = {0};
    if (ss_starts_with(text, "torch.Size"))
        text += strlen("torch.Size");
    text += strspn(text, "([");
    while (*text >= '0' && *text <= '9') {
        char *end = NULL;
        uint64_t size = strtoull(text, &end, 10);
        if (!size || size > MAX_SIZE || shape.rank == SS_MAX_DIMS)
            return false;
        shape.dims[shape.rank++] = size;
        text = ss_tree_skip_blanks(end + (*end == ',' || *end == 'x'));
    }
    if (text[strspn(text, ")]")])
        return false;
    *shape_out = shape;
    return true;
}

static void lack(ss_arguments *arguments, const char *key)
{
    if (!arguments->lacking)
        arguments->lacking = key;
}

ss_shape ss_argument_shape(ss_arguments *arguments, size_t position, const char *key)
{
    const char *text = ss_argument_text(arguments, position, key);
    ss_shape shape = {0};
    if (text && ss_parse_shape(text, &shape) && shape.rank)
        return shape;
    lack(arguments, key);
    return (ss_shape){1, {1}};
}

uint64_t ss_argument_size(ss_arguments *arguments, size_t position, const char *key,
                          uint64_t fallback)
{
    if (fallback && !ss_argument_text(arguments, position, key))
        return fallback;
    ss_shape shape = ss_argument_shape(arguments, position, key);
    if (shape.rank != 1)
        lack(arguments, key);
    return shape.dims[0];
}

bool ss_argument_flag(ss_arguments *arguments, const char *key, bool fallback)
{
    const char *text = ss_argument_text(arguments, SS_BY_KEY_ONLY, key);
    if (text && !ss_equal(text, "True") && !ss_equal(text, "False") && !ss_equal(text, "None"))
        lack(arguments, key);
    return text ? ss_equal(text, "True") : fallback;
}

double ss_argument_rate(ss_arguments *arguments, size_t position, const char *key)
{
    const char *text = ss_argument_text(arguments, position, key);
    char *end = NULL;
    double rate = text ? strtod(text, &end) : 0;
    if (text && end != text && !*end && rate >= 0 && rate <= 1)
        return rate;
    lack(arguments, key);
    return 0;
}
