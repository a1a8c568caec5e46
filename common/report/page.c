#include "common/report/page.h"

#include <string.h>

#define LABEL_WIDTH 9
#define INDENT (2 + LABEL_WIDTH)

static const char *printable_format(ss_arena *arena, const char *format, va_list arguments)
    SS_PRINTF(2, 0);
static const char *printable_format(ss_arena *arena, const char *format, va_list arguments)
{
    ss_text raw = {.arena = arena};
    ss_text_vprintf(&raw, format, arguments);
    return ss_printable(arena, ss_text_string(&raw));
}

void ss_page_put(ss_page *page, ss_tone tone, const char *format, ...)
{
    static const char *const codes[] = {[SS_STRONG] = "1",
                                        [SS_FAINT] = "2",
                                        [SS_GOOD] = "1;32",
                                        [SS_DOUBTFUL] = "1;33",
                                        [SS_BAD] = "1;31"};
    va_list arguments;
    va_start(arguments, format);
    const char *words = printable_format(page->text.arena, format, arguments);
    va_end(arguments);
    if (page->has_colour && tone != SS_PLAIN && *words)
        ss_text_printf(&page->text, "\033[%sm%s\033[0m", codes[tone], words);
    else
        ss_text_put(&page->text, words);
}

void ss_page_end_line(ss_page *page)
{
    ss_text_put(&page->text, "\n");
}

size_t ss_page_lines(const ss_page *page)
{
    size_t lines = 0;
    for (size_t i = 0; i < page->text.length; i++)
        lines += page->text.bytes[i] == '\n';
    return lines;
}

void ss_page_field(ss_page *page, const char *label, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *words = printable_format(page->text.arena, format, arguments);
    va_end(arguments);
    ss_page_put(page, SS_FAINT, "  %-*s", LABEL_WIDTH, label);
    for (size_t column = INDENT; *words;) {
        size_t length = strcspn(words, " ");
        if (column > INDENT && column + 1 + length > page->width) {
            ss_text_printf(&page->text, "\n%*s", INDENT, "");
            column = INDENT;
        } else if (column > INDENT) {
            ss_text_put(&page->text, " ");
            column++;
        }
        ss_text_append(&page->text, words, length);
        column += length;
        words += length + strspn(words + length, " ");
    }
    ss_page_end_line(page);
}

void ss_page_verbatim(ss_page *page, const char *label, const char *text)
{
    ss_page_put(page, SS_FAINT, "  %-*s", LABEL_WIDTH, label);
    ss_page_put(page, SS_PLAIN, "%s", text);
    ss_page_end_line(page);
}
