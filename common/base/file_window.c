#include "common/base/file_window.h"

#include <errno.h>
#include <string.h>

#include "common/base/limits.h"
#include "common/base/size.h"
#include "common/base/text.h"

#define WINDOW_BYTES (64 * SS_KIB)
#define LOOK_AHEAD_BYTES SS_KIB /* more than the longest number */
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

static ss_position advanced(ss_position at, const char *from, const char *to)
{
    for (; from < to; from++) {
        at.line += *from == '\n';
        at.column = *from == '\n' ? 1 : at.column + 1;
    }
    return at;
}

static ss_status fill(ss_file_window *window, ss_position at)
{
    if (window->offset - window->dropped > SS_MAX_HELD_MIB * SS_MIB)
        return ss_fail_at(&window->err, at,
                          "up to here the file holds more than the limit of %d MiB outside its "
                          "long lists, or in one of their items; check that it is the right one",
                          SS_MAX_HELD_MIB);
    window->length +=
        fread(window->text + window->length, 1, WINDOW_BYTES - window->length, window->file);
    if (ferror(window->file))
        return ss_fail_at(&window->err, at, "cannot read it: %s", strerror(errno));
    const char *nul = memchr(window->text, '\0', window->length);
    if (nul)
        return ss_fail_at(&window->err, advanced(at, window->text, nul),
                          "a NUL character, so the file is damaged; write it again");
    return SS_OK;
}

const char *ss_file_window_slide(ss_file_window *window, const char *next, ss_position at)
{
    size_t done = (size_t)(next - window->text);
    window->offset += done;
    window->length -= done;
    memmove(window->text, next, window->length);
    window->failed = fill(window, at) != SS_OK;
    if (window->failed)
        window->length = 0;
    window->text[window->length] = '\0';
    bool is_last = window->length < WINDOW_BYTES;
    window->refill_at = window->text + WINDOW_BYTES - (is_last ? 0 : LOOK_AHEAD_BYTES);
    return window->text;
}

const char *ss_file_window_open(ss_arena *arena, FILE *file, const char *name,
                                ss_file_window *window_out)
{
    *window_out = (ss_file_window){.file = file, .text = SS_NEW(arena, char, WINDOW_BYTES + 1)};
    const char *text =
        ss_file_window_slide(window_out, window_out->text, (ss_position){name, 1, 1});
    return ss_starts_with(text, BYTE_ORDER_MARK) ? text + strlen(BYTE_ORDER_MARK) : text;
}
