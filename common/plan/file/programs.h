/* Reading which ranks run which program. */
#ifndef SS_PLAN_FILE_PROGRAMS_H
#define SS_PLAN_FILE_PROGRAMS_H

#include "common/plan/file/reader.h"

/* The programs, in the file's order and without their operations. */
ss_status ss_read_program_ranks(ss_plan_reader *r, const ss_node *list);

#endif
