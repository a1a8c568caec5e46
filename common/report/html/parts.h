/* The parts of the page; private to html/. One with nothing to show writes nothing. */
#ifndef SS_REPORT_HTML_PARTS_H
#define SS_REPORT_HTML_PARTS_H

#include "common/report/html/markup.h"
#include "common/report/report_data.h"

extern const char ss_html_style[];

void ss_html_write_calls(ss_text *html, const ss_result *result);
void ss_html_write_memory(ss_text *html, const ss_report_data *data);
void ss_html_write_timeline(ss_text *html, const ss_report_data *data);
void ss_html_write_shards(ss_text *html, const ss_plan *plan);

#endif
