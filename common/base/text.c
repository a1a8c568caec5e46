#include "common/base/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/base/size.h"
#include "common/base/utf8.h"

/* Lengthen the text by `length` bytes, which the caller fills in at the address returned. */
static char *extend(ss_text *text, size_t length)
{
    size_t needed = ss_add(text->length + 1, length);
    if (!text->bytes || needed > text->capacity)
        text->bytes = ss_arena_grow(text->arena, text->bytes, &text->capacity, needed, 1);
    text->length += length;
    text->bytes[text->length] = '\0';
    return text->bytes + text->length - length;
}

void ss_text_append(ss_text *text, const void *bytes, size_t length)
{
    if (length > 0)
        memcpy(extend(text, length), bytes, length);
}

void ss_text_put(ss_text *text, const char *string)
{
    ss_text_append(text, string, strlen(string));
}

void ss_text_put_character(ss_text *text, uint32_t code)
{
    char bytes[SS_UTF8_MAX];
    ss_text_append(text, bytes, ss_utf8_encode(code, bytes));
}

void ss_text_vprintf(ss_text *text, const char *format, va_list arguments)
{
    char brief[256]; /* most pieces fit, and are then formatted only once */
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(brief, sizeof brief, format, arguments);
    SS_INVARIANT(length >= 0);
    char *end = extend(text, (size_t)length);
    if ((size_t)length < sizeof brief)
        memcpy(end, brief, (size_t)length);
    else
        (void)vsnprintf(end, (size_t)length + 1, format, again);
    va_end(again);
}

void ss_text_printf(ss_text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    ss_text_vprintf(text, format, arguments);
    va_end(arguments);
}

const char *ss_text_string(const ss_text *text)
{
    return text->length > 0 ? text->bytes : "";
}

char *ss_format(ss_arena *arena, const char *format, ...)
{
    ss_text text = {.arena = arena};
    va_list arguments;
    va_start(arguments, format);
    ss_text_vprintf(&text, format, arguments);
    va_end(arguments);
    return text.bytes;
}

char *ss_copy_string(ss_arena *arena, const char *bytes, size_t length)
{
    char *copy = SS_NEW(arena, char, ss_add(length, 1));
    return length > 0 ? memcpy(copy, bytes, length) : copy;
}

const char *ss_lower_case(ss_arena *arena, const char *text, size_t length)
{
    char *lower = ss_copy_string(arena, text, length);

    for (size_t i = 0; i < length; i++)
        lower[i] = (char)tolower((unsigned char)lower[i]);
    return lower;
}

const char *ss_join(ss_arena *arena, const ss_strings *items, const char *separator)
{
    ss_text text = {.arena = arena};
    for (size_t i = 0; i < items->count; i++) {
        if (i > 0)
            ss_text_put(&text, separator);
        ss_text_put(&text, items->at[i]);
    }
    return ss_text_string(&text);
}

const char *ss_printable(ss_arena *arena, const char *text)
{
    ss_text safe = {.arena = arena};
    while (*text) {
        char shown[SS_SHOWN_MAX];
        text += ss_utf8_show(text, shown);
        ss_text_put(&safe, shown);
    }
    return ss_text_string(&safe);
}

const char *ss_shorten(ss_arena *arena, const char *text, size_t most)
{
    if (strnlen(text, most + 1) <= most)
        return text;
    size_t kept = most - strlen("...");
    while (kept && (text[kept] & 0xC0) == 0x80)
        kept--;
    return ss_format(arena, "%.*s...", (int)kept, text);
}

bool ss_equal(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

bool ss_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool ss_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

bool ss_strings_contain(const ss_strings *items, const char *text)
{
    SS_EACH (item, *items) {
        if (ss_equal(*item, text))
            return true;
    }
    return false;
}

void ss_strings_add_once(ss_arena *arena, ss_strings *items, const char *text)
{
    if (!ss_strings_contain(items, text))
        SS_PUSH(arena, *items, text);
}

/* 64-bit FNV-1a. */
uint64_t ss_hash_string(const char *text)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    return hash;
}
