/* A result as one page that needs nothing else: no script, font or network. */
#ifndef SS_REPORT_HTML_HTML_H
#define SS_REPORT_HTML_HTML_H

#include "common/report/report_data.h"

#define SS_HTML_TIMELINES 3U /* the recordings that are drawn */

/* On SS_ESYSTEM an earlier file is as it was. */
ss_status ss_html_save(const ss_report_data *data, const char *path, ss_error *err);

#endif
