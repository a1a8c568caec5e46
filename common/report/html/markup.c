#include "common/report/html/markup.h"

#include <math.h>
#include <string.h>

#define CHARACTER_WIDTH 7.0

void ss_html_words(ss_text *html, const char *words)
{
    for (const char *rest = ss_printable(html->arena, words); *rest;) {
        size_t plain = strcspn(rest, "&<>\"");
        ss_text_append(html, rest, plain);
        rest += plain;
        if (!*rest)
            break;
        ss_text_put(html, *rest == '&'   ? "&amp;"
                          : *rest == '<' ? "&lt;"
                          : *rest == '>' ? "&gt;"
                                         : "&quot;");
        rest++;
    }
}

void ss_html_element(ss_text *html, const char *tag, const char *format, ...)
{
    ss_text words = {.arena = html->arena};
    va_list arguments;
    va_start(arguments, format);
    ss_text_vprintf(&words, format, arguments);
    va_end(arguments);
    ss_text_printf(html, "<%s>", tag);
    ss_html_words(html, ss_text_string(&words));
    ss_text_printf(html, "</%.*s>", (int)strcspn(tag, " "), tag);
}

void ss_html_key(ss_text *html, const char *style, const char *words)
{
    ss_text_printf(html, "<li><i class=\"%s\"></i>", style);
    ss_html_words(html, words);
    ss_text_put(html, "</li>");
}

void ss_svg_begin(ss_text *html, double height, const char *description)
{
    ss_text_printf(html, "\n<svg viewBox=\"0 0 %d %.0f\" role=\"img\" aria-label=\"",
                   SS_CHART_WIDTH, height);
    ss_html_words(html, description);
    ss_text_put(html, "\">\n");
}

void ss_svg_line(ss_text *html, const char *style, double x1, double y1, double x2, double y2)
{
    ss_text_printf(html, "<path class=\"%s\" d=\"M%.1f %.1fL%.1f %.1f\"/>\n", style, x1, y1, x2,
                   y2);
}

void ss_svg_text(ss_text *html, const char *style, double x, double y, const char *words)
{
    ss_html_element(html,
                    ss_format(html->arena, "text class=\"%s\" x=\"%.1f\" y=\"%.1f\"", style, x, y),
                    "%s", words);
}

void ss_svg_box(ss_text *html, const char *style, ss_box box, const char *tip)
{
    ss_text_printf(html, "<rect class=\"%s\" x=\"%.1f\" y=\"%.4g\" width=\"%.1f\" height=\"%.4g\"",
                   style, box.x, box.y, box.width, box.height);
    ss_text_put(html, tip ? ">" : "/>\n");
    if (tip) {
        ss_html_element(html, "title", "%s", tip);
        ss_text_put(html, "</rect>\n");
    }
}

double ss_svg_text_width(const char *words)
{
    return CHARACTER_WIDTH * (double)strlen(words);
}

double ss_axis_step(double range, int most)
{
    double least = range / most;
    double power = pow(10, floor(log10(least)));
    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}
