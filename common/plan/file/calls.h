/* Reading what is particular to a call. */
#ifndef SS_PLAN_FILE_CALLS_H
#define SS_PLAN_FILE_CALLS_H

#include "common/plan/file/reader.h"

/* `op` has its type. */
ss_status ss_read_call(ss_plan_reader *r, const ss_node *map, ss_op *op);

#endif
