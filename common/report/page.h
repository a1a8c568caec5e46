/* Lines for a terminal. All text passes through here, so that none of it can be a control code. */
#ifndef SS_REPORT_PAGE_H
#define SS_REPORT_PAGE_H

#include "common/base/text.h"

#define SS_PAGE_WIDTH 100

typedef enum ss_tone { SS_PLAIN, SS_STRONG, SS_FAINT, SS_GOOD, SS_DOUBTFUL, SS_BAD } ss_tone;

/* Start with `ss_page page = {.text.arena = arena, .width = SS_PAGE_WIDTH}`. */
typedef struct ss_page {
    ss_text text;
    size_t width;
    size_t height; /* the lines that a report should fit in; 0: any number */
    bool has_colour;
} ss_page;

/* Words in a tone, on the line at hand. */
void ss_page_put(ss_page *page, ss_tone tone, const char *format, ...) SS_PRINTF(3, 4);
void ss_page_end_line(ss_page *page);
size_t ss_page_lines(const ss_page *page);

/* "  label    text", wrapped under its first word. */
void ss_page_field(ss_page *page, const char *label, const char *format, ...) SS_PRINTF(3, 4);

/* Likewise, but on one line however long, to be copied or searched for. */
void ss_page_verbatim(ss_page *page, const char *label, const char *text);

#endif
