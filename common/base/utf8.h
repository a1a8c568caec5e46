/* Single characters of UTF-8 and UTF-16. */
#ifndef SS_BASE_UTF8_H
#define SS_BASE_UTF8_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SS_UTF8_MAX = 4, SS_SHOWN_MAX = 8, SS_REPLACEMENT_CHARACTER = 0xFFFD };

/* The length of the character that starts the terminated `text`, or 0 if it is not valid UTF-8. */
size_t ss_utf8_decode(const char *text, uint32_t *code_out);
size_t ss_utf8_encode(uint32_t code, char bytes_out[SS_UTF8_MAX]); /* returns the length */

/* C0, DEL, C1, line separators and what changes the direction of text. */
bool ss_is_control(uint32_t code);

/* The first character of `text`, terminated, or a visible escape if it is a control character or
 * invalid. Returns the number of bytes read. */
size_t ss_utf8_show(const char *text, char shown_out[SS_SHOWN_MAX]);

/* The length of the printable ASCII, short of a quote or backslash, that starts `text`. */
size_t ss_plain_json_length(const char *text);

bool ss_is_surrogate(uint32_t unit);
bool ss_join_surrogates(uint32_t high, uint32_t low, uint32_t *code_out); /* false if no pair */

#endif
