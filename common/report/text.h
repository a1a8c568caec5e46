/* Results for people. */
#ifndef SS_REPORT_TEXT_H
#define SS_REPORT_TEXT_H

#include "common/report/page.h"
#include "common/report/remarks.h"

/* Shortened to the page's height, if it has one, and saying so. */
void ss_result_write_text(ss_page *page, const ss_result *result);

/* `plan` names the action, and may be NULL. At most `most_fixes` fixes are shown. */
void ss_finding_write_text(ss_page *page, const ss_plan *plan, const ss_finding *finding,
                           size_t most_fixes);

void ss_assumptions_write_text(ss_page *page, const ss_strings *assumptions);

#endif
