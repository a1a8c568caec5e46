/* From a file's bytes to UTF-8. */
#include <string.h>

#include "common/base/document.h"
#include "common/base/utf8.h"

enum { BYTE_ORDER_MARK = 0xFEFF, INVALID = 0x110000 };

typedef enum encoding { UTF8, UTF16_LITTLE, UTF16_BIG } encoding;

typedef struct decoder {
    const uint8_t *next, *end;
    encoding encoding;
    ss_text text;
    size_t line_start;    /* in `text` */
    uint32_t marked_line; /* the last to get SS_UNDECODED; one mark does for a line */
    ss_position at;
} decoder;

/* Without a mark, the first character is taken to be below U+0100, as YAML and JSON prescribe. */
static encoding guess_encoding(const uint8_t *bytes, size_t length)
{
    if (length < 2)
        return UTF8;
    if ((bytes[0] == 0xFF && bytes[1] == 0xFE) || (bytes[0] != 0 && bytes[1] == 0))
        return UTF16_LITTLE;
    if ((bytes[0] == 0xFE && bytes[1] == 0xFF) || (bytes[0] == 0 && bytes[1] != 0))
        return UTF16_BIG;
    return UTF8;
}

static uint32_t take_utf16_unit(decoder *d)
{
    if (d->end - d->next < 2)
        return INVALID;
    bool big = d->encoding == UTF16_BIG;
    uint32_t unit = (uint32_t)d->next[!big] << 8 | d->next[big];
    d->next += 2;
    return unit;
}

static uint32_t take_character(decoder *d)
{
    uint32_t code = INVALID;
    if (d->encoding == UTF8) {
        size_t length = ss_utf8_decode((const char *)d->next, &code);
        d->next += length > 0 ? length : 1;
        return code;
    }
    uint32_t unit = take_utf16_unit(d);
    if (!ss_is_surrogate(unit))
        return unit;
    return ss_join_surrogates(unit, take_utf16_unit(d), &code) ? code : INVALID;
}

/* Most of any file is printable ASCII, which is copied in runs. */
static void copy_ascii_run(decoder *d)
{
    const uint8_t *start = d->next;
    while (*d->next >= ' ' && *d->next < 0x80)
        d->next++;
    ss_text_append(&d->text, start, (size_t)(d->next - start));
    d->at.column += (uint32_t)(d->next - start);
}

static ss_status mark_invalid(decoder *d, ss_error *err)
{
    if (d->encoding != UTF8)
        return ss_fail_at(err, d->at,
                          "the file begins as UTF-16 but is broken or cut off here; save it as "
                          "UTF-8");
    if (d->marked_line == d->at.line)
        return SS_OK;
    if (!strchr(ss_text_string(&d->text) + d->line_start, '#'))
        return ss_fail_at(
            err, d->at, "byte 0x%02X is not valid UTF-8; if this is a text file, save it as UTF-8",
            d->next[-1]);
    d->marked_line = d->at.line;
    ss_text_put(&d->text, SS_UNDECODED);
    return SS_OK;
}

static ss_status put_character(decoder *d, uint32_t code, ss_error *err)
{
    if (code == 0)
        return ss_fail_at(err, d->at,
                          "a NUL character, so the file is binary or UTF-32; give a text file in "
                          "UTF-8 or UTF-16");
    if (code == '\n' || code == '\r') {
        ss_text_put(&d->text, "\n");
        d->line_start = d->text.length;
        d->at.line++;
        d->at.column = 1;
        return SS_OK;
    }
    if (code == INVALID)
        SS_TRY(mark_invalid(d, err));
    else
        ss_text_put_character(&d->text, code);
    d->at.column++;
    return SS_OK;
}

ss_status ss_decode_text(ss_arena *arena, const char *name, const char *bytes, size_t length,
                         const char **text_out, ss_error *err)
{
    decoder d = {.next = (const uint8_t *)bytes,
                 .end = (const uint8_t *)bytes + length,
                 .encoding = guess_encoding((const uint8_t *)bytes, length),
                 .text = {.arena = arena},
                 .at = {name, 1, 1}};
    uint32_t code = INVALID;
    while (d.next < d.end) {
        bool follows_return = code == '\r';
        code = take_character(&d);
        /* Files that were joined may have a mark at the start of any line. */
        if ((code == '\n' && follows_return) || (code == BYTE_ORDER_MARK && d.at.column == 1))
            continue;
        SS_TRY(put_character(&d, code, err));
        if (d.encoding == UTF8 && code != '\r')
            copy_ascii_run(&d);
    }
    *text_out = ss_text_string(&d.text);
    return SS_OK;
}
