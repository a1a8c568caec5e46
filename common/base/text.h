/* Building and matching strings. */
#ifndef SS_BASE_TEXT_H
#define SS_BASE_TEXT_H

#include <stdarg.h>

#include "common/base/arena.h"
#include "common/base/error.h"

/* A growing string: start with `ss_text text = {.arena = arena}`. It may hold any bytes. */
typedef struct ss_text {
    ss_arena *arena;
    char *bytes;
    size_t length, capacity;
} ss_text;

void ss_text_append(ss_text *text, const void *bytes, size_t length);
void ss_text_put(ss_text *text, const char *string);
void ss_text_put_character(ss_text *text, uint32_t code); /* as UTF-8 */
void ss_text_printf(ss_text *text, const char *format, ...) SS_PRINTF(2, 3);
void ss_text_vprintf(ss_text *text, const char *format, va_list arguments) SS_PRINTF(2, 0);
const char *ss_text_string(const ss_text *text); /* terminated; "" while empty */

char *ss_format(ss_arena *arena, const char *format, ...) SS_PRINTF(2, 3);
char *ss_copy_string(ss_arena *arena, const char *bytes, size_t length);
const char *ss_lower_case(ss_arena *arena, const char *text, size_t length);
const char *ss_join(ss_arena *arena, const ss_strings *items, const char *separator);

/* A copy that is safe on a terminal: control characters (C0, DEL, C1, direction overrides) and
 * invalid UTF-8 become visible escapes. */
const char *ss_printable(ss_arena *arena, const char *text);

/* The text itself if it has at most `most` bytes; otherwise whole characters of its start, and
 * "..." within that length. `most` is at least 3. */
const char *ss_shorten(ss_arena *arena, const char *text, size_t most);

bool ss_equal(const char *a, const char *b); /* NULL equals nothing */
bool ss_starts_with(const char *text, const char *prefix);
bool ss_ends_with(const char *text, const char *suffix);
bool ss_strings_contain(const ss_strings *items, const char *text);
void ss_strings_add_once(ss_arena *arena, ss_strings *items, const char *text);

/* Python's fnmatchcase: `*` crosses dots. */
bool ss_glob_matches(const char *glob, const char *name);
bool ss_any_glob_matches(const ss_strings *globs, const char *name);

/* The choice that `word` most likely misspells, or NULL if none is close. Skips NULL choices. */
const char *ss_nearest(const char *word, const char *const *choices, size_t count);

/* The slips of typing that lie between two words; SIZE_MAX if one is very long. */
size_t ss_edit_distance(const char *a, const char *b);

uint64_t ss_hash_string(const char *text); /* stable: digests and checkpoints depend on it */

#endif
