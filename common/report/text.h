/* Results for people. */
#ifndef SS_REPORT_TEXT_H
#define SS_REPORT_TEXT_H

#include "common/explain/result.h"
#include "common/report/page.h"

void ss_result_write_text(ss_page *page, const ss_result *result);

/* `job` names the action, and may be NULL. At most `most_fixes` fixes are shown. */
void ss_finding_write_text(ss_page *page, const ss_job *job, const ss_finding *finding,
                           size_t most_fixes);

void ss_assumptions_write_text(ss_page *page, const ss_strings *assumptions);

/* "1,235,814,400 parameters, FSDP1 on 2 x H100-80GB" */
const char *ss_describe_job(ss_arena *arena, const ss_result *result);

/* "verified, 1.2 GiB moved, digest ..." */
const char *ss_describe_payload(ss_arena *arena, const ss_result *result);

/* The `--set` arguments, quoted for a shell. */
const char *ss_describe_overrides(ss_arena *arena, const ss_overrides *overrides);

#endif
