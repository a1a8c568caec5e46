/* Writing HTML and SVG. Words reach the page only through here, so that they stay text. */
#ifndef SS_REPORT_HTML_MARKUP_H
#define SS_REPORT_HTML_MARKUP_H

#include "common/base/text.h"

/* All charts have one width and left margin, in SVG units. */
#define SS_CHART_WIDTH 1060
#define SS_PLOT_LEFT 88
#define SS_PLOT_WIDTH 960
#define SS_PLOT_RIGHT (SS_PLOT_LEFT + SS_PLOT_WIDTH)

void ss_html_words(ss_text *html, const char *words);

/* An element that holds the formatted words. `tag` is trusted, and may have attributes. */
void ss_html_element(ss_text *html, const char *tag, const char *format, ...) SS_PRINTF(3, 4);

/* A colour's swatch and meaning, in a list of class "legend". */
void ss_html_key(ss_text *html, const char *style, const char *words);

void ss_svg_begin(ss_text *html, double height, const char *description);
void ss_svg_line(ss_text *html, const char *style, double x1, double y1, double x2, double y2);
void ss_svg_text(ss_text *html, const char *style, double x, double y, const char *words);

typedef struct ss_box {
    double x, y, width, height;
} ss_box;

/* `tip` is shown under the pointer, and may be NULL. */
void ss_svg_box(ss_text *html, const char *style, ss_box box, const char *tip);

/* About how wide the words are in a chart. */
double ss_svg_text_width(const char *words);

/* 1, 2 or 5 times a power of ten, such that at most `most` steps span the range. */
double ss_axis_step(double range, int most);

#endif
