/* Gradients that reach the optimizer without having been reduced over the replicas. */
#ifndef SS_FINDINGS_UNREDUCED_H
#define SS_FINDINGS_UNREDUCED_H

#include "common/plan/plan.h"

/* The program's first SS_OP_UPDATE on such a gradient, or NULL. */
const ss_op *ss_find_unreduced_update(const ss_plan *plan, const ss_program *program);

#endif
