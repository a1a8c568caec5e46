#include <string.h>

#include "common/base/document.h"
#include "common/base/utf8.h"
#include "tests/fuzz/fuzz.h"

/* What comes out is valid UTF-8 with LF line ends, which a second decoding leaves alone. */
SS_FUZZ(decode)
{
    const char *text = "";
    ss_error err;
    if (ss_decode_text(arena, "input", bytes, length, &text, &err) != SS_OK) {
        SS_INVARIANT(ss_starts_with(err.message, "input:"));
        return;
    }
    for (const char *rest = text; *rest;) {
        uint32_t code = 0;
        size_t width = ss_utf8_decode(rest, &code);
        SS_INVARIANT(width > 0 && code != '\r');
        rest += width;
    }
    const char *again = "";
    SS_INVARIANT(ss_decode_text(arena, "input", text, strlen(text), &again, &err) == SS_OK);
    SS_INVARIANT(ss_equal(again, text));
}
