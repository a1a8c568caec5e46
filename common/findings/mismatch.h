/* Where the calls that NCCL paired up differ, by the plan alone. */
#ifndef SS_FINDINGS_MISMATCH_H
#define SS_FINDINGS_MISMATCH_H

#include "common/exec/outcome.h"

/* For calls that mismatch or are crossed. */
const char *ss_mismatch_cause(ss_arena *arena, const ss_plan *plan,
                              const ss_collective_failure *failure);

#endif
