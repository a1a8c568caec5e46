/* What op.h promises of a program beyond each field's range, checked as its operations are read. */
#ifndef SS_PLAN_FILE_CHECK_H
#define SS_PLAN_FILE_CHECK_H

#include "common/plan/plan.h"

typedef struct ss_checker ss_checker;

/* For a program that has its ranks, and no operations yet. */
ss_checker *ss_checker_create(ss_arena *arena, const ss_plan *plan, const ss_program *program,
                              const ss_strings *buffer_names, ss_error *err);

/* The program's last operation, which the file has at `at`. */
ss_status ss_check_last_op(ss_checker *checker, ss_position at);

ss_status ss_check_program_end(const ss_checker *checker);

/* The operation that allocated a buffer, or NULL unless it lives. */
const ss_op *ss_live_allocation(const ss_checker *checker, int32_t number);

#endif
