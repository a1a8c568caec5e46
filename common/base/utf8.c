#include "common/base/utf8.h"

#include <stdio.h>
#include <string.h>

size_t ss_utf8_decode(const char *text, uint32_t *code_out)
{
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80) {
        *code_out = bytes[0];
        return 1;
    }
    if (bytes[0] < 0xC0 || bytes[0] >= 0xF8)
        return 0;
    size_t length = 2 + (bytes[0] >= 0xE0) + (bytes[0] >= 0xF0);
    uint32_t code = bytes[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3F);
    }
    if (code < smallest[length] || code > 0x10FFFF || ss_is_surrogate(code))
        return 0;
    *code_out = code;
    return length;
}

size_t ss_utf8_encode(uint32_t code, char bytes_out[SS_UTF8_MAX])
{
    static const uint8_t lead[] = {[2] = 0xC0, [3] = 0xE0, [4] = 0xF0};
    size_t length = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    for (size_t i = length - 1; i > 0; i--, code >>= 6)
        bytes_out[i] = (char)(0x80 | (code & 0x3F));
    bytes_out[0] = (char)(lead[length] | code);
    return length;
}

bool ss_is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7F && code <= 0x9F) || code == 0x061C || code == 0x200E ||
           code == 0x200F || (code >= 0x2028 && code <= 0x202E) ||
           (code >= 0x2066 && code <= 0x2069);
}

size_t ss_utf8_show(const char *text, char shown_out[SS_SHOWN_MAX])
{
    uint32_t code = 0;
    size_t length = ss_utf8_decode(text, &code);
    if (length > 0 && !ss_is_control(code)) {
        memcpy(shown_out, text, length);
        shown_out[length] = '\0';
    } else if (length > 1) {
        (void)snprintf(shown_out, SS_SHOWN_MAX, "\\u%04x", (uint16_t)code);
    } else if (*text == '\n' || *text == '\t') {
        (void)snprintf(shown_out, SS_SHOWN_MAX, "\\%c", *text == '\n' ? 'n' : 't');
    } else {
        (void)snprintf(shown_out, SS_SHOWN_MAX, "\\x%02x", (unsigned char)*text);
    }
    return length > 0 ? length : 1;
}

size_t ss_plain_json_length(const char *text)
{
    const char *end = text;
    while (*end >= ' ' && *end <= '~' && *end != '"' && *end != '\\')
        end++;
    return (size_t)(end - text);
}

bool ss_is_surrogate(uint32_t unit)
{
    return unit >= 0xD800 && unit <= 0xDFFF;
}

bool ss_join_surrogates(uint32_t high, uint32_t low, uint32_t *code_out)
{
    if (high < 0xD800 || high > 0xDBFF || low < 0xDC00 || low > 0xDFFF)
        return false;
    *code_out = 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
    return true;
}
