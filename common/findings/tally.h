/* Summing over the operations that a program runs, without unrolling its loops. */
#ifndef SS_FINDINGS_TALLY_H
#define SS_FINDINGS_TALLY_H

#include "common/plan/plan.h"

/* The sum of `weigh` for each section, over what stands before `end`; over all if that is NULL. */
double *ss_tally(ss_arena *arena, const ss_plan *plan, const ss_program *program, const ss_op *end,
                 double (*weigh)(const ss_op *op));

#endif
