/* Reading one program's operations. */
#ifndef SS_PLAN_FILE_OPS_H
#define SS_PLAN_FILE_OPS_H

#include "common/plan/file/reader.h"

typedef struct ss_ops_reader ss_ops_reader;

/* For a program that has its ranks. */
ss_ops_reader *ss_ops_reader_open(ss_plan_reader *r, ss_program *program);
void ss_ops_reader_close(ss_ops_reader *ops); /* accepts NULL */

/* The next entry of `ops`, and the end of that list. */
ss_status ss_read_op(ss_ops_reader *ops, const ss_node *entry);
ss_status ss_read_ops_end(const ss_ops_reader *ops);

/* Whether an entry only starts or ends a group, and so is no operation. */
bool ss_is_group_mark(const ss_plan_reader *r, const ss_node *entry);

#endif
