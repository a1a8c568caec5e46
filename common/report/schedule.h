/* A plan's calls, and its units and shards if it has any, for the ranks chosen. */
#ifndef SS_REPORT_SCHEDULE_H
#define SS_REPORT_SCHEDULE_H

#include "common/base/json_writer.h"
#include "common/plan/plan.h"
#include "common/report/console.h"

/* SS_EINPUT if the listing would be too long to hold. */
ss_status ss_schedule_check_length(const ss_plan *plan, const ss_ranks *ranks, bool as_json,
                                   ss_error *err);

/* In the shape of a recording of PyTorch. */
void ss_schedule_write_json(ss_json *json, const ss_plan *plan, const ss_ranks *ranks);

/* Ranks that share a program are listed once. No ranks means that there were too many calls. */
void ss_schedule_write_text(ss_console *console, const ss_plan *plan, const ss_ranks *ranks);

#endif
