#include "common/report/console.h"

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

void ss_console_put(ss_console *console, ss_style style, const char *format, ...)
{
    static const char *const codes[] = {[SS_BOLD] = "1",
                                        [SS_DIM] = "2",
                                        [SS_GREEN] = "1;32",
                                        [SS_YELLOW] = "1;33",
                                        [SS_RED] = "1;31"};
    va_list arguments;
    va_start(arguments, format);
    const char *words = printable_format(console->text.arena, format, arguments);
    va_end(arguments);
    if (console->has_colour && style != SS_PLAIN && *words)
        ss_text_printf(&console->text, "\033[%sm%s\033[0m", codes[style], words);
    else
        ss_text_put(&console->text, words);
}

void ss_console_end_line(ss_console *console)
{
    ss_text_put(&console->text, "\n");
}

size_t ss_console_lines(const ss_console *console)
{
    size_t lines = 0;
    for (size_t i = 0; i < console->text.length; i++)
        lines += console->text.bytes[i] == '\n';
    return lines;
}

void ss_console_field(ss_console *console, const char *label, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *words = printable_format(console->text.arena, format, arguments);
    va_end(arguments);
    ss_console_put(console, SS_DIM, "  %-*s", LABEL_WIDTH, label);
    for (size_t column = INDENT; *words;) {
        size_t length = strcspn(words, " ");
        if (column > INDENT && column + 1 + length > console->width) {
            ss_text_printf(&console->text, "\n%*s", INDENT, "");
            column = INDENT;
        } else if (column > INDENT) {
            ss_text_put(&console->text, " ");
            column++;
        }
        ss_text_append(&console->text, words, length);
        column += length;
        words += length + strspn(words + length, " ");
    }
    ss_console_end_line(console);
}

void ss_console_verbatim(ss_console *console, const char *label, const char *text)
{
    ss_console_put(console, SS_DIM, "  %-*s", LABEL_WIDTH, label);
    ss_console_put(console, SS_PLAIN, "%s", text);
    ss_console_end_line(console);
}
