/* What a report says, as labelled sentences that a terminal or a page can set. */
#ifndef SS_REPORT_REMARKS_H
#define SS_REPORT_REMARKS_H

#include "common/findings/result.h"

typedef struct ss_remark {
    const char *label; /* "" continues the one before */
    const char *text;
    bool is_code; /* to be copied, so never broken */
} ss_remark;
typedef SS_VEC(ss_remark) ss_remarks;

/* " in action 2 (save_model), on rank 0". `plan` names the action, and may be NULL. */
const char *ss_finding_place(ss_arena *arena, const ss_plan *plan, const ss_finding *finding);

/* What happens and why, at most `most_fixes` fixes, and lastly what PyTorch would print. Fixes that
 * were shown for the `leading` finding are not repeated. */
ss_remarks ss_finding_remarks(ss_arena *arena, const ss_finding *finding, const ss_finding *leading,
                              size_t most_fixes);

/* Peak memory, speed and the payload. */
ss_remarks ss_result_remarks(ss_arena *arena, const ss_result *result);

/* "1,235,814,400 parameters, FSDP1 on 2 x H100-80GB" */
const char *ss_describe_job(ss_arena *arena, const ss_result *result);

/* "verified: every element, 1.2 GiB moved, digest ..." */
const char *ss_describe_payload(ss_arena *arena, const ss_result *result);

/* The `--set` arguments, quoted for a shell. */
const char *ss_describe_overrides(ss_arena *arena, const ss_overrides *overrides);

/* "all_gather of 1,024 to 8,192 bf16" */
const char *ss_describe_call(ss_arena *arena, const ss_call_report *call);

#endif
