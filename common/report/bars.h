/* A memory bar for each action, in a terminal. */
#ifndef SS_REPORT_BARS_H
#define SS_REPORT_BARS_H

#include "common/findings/result.h"
#include "common/report/console.h"

/* A heading and at most `most` bars; neighbouring actions share one if there are more. */
void ss_bars_write_text(ss_console *console, const ss_result *result, uint32_t most);

#endif
