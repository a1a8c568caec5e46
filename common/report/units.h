/* What the planner adds to a plan's listing: the model's units and shards, or DDP's buckets. */
#ifndef SS_REPORT_UNITS_H
#define SS_REPORT_UNITS_H

#include "common/base/json_writer.h"
#include "common/planner/annotation.h"
#include "common/report/console.h"

/* Both take an annotated plan. */
void ss_units_write_json(ss_json *json, const ss_plan *plan, const ss_program *program);
void ss_units_write_text(ss_console *console, const ss_plan *plan, const ss_program *program);

#endif
