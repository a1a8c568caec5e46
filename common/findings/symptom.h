/* The lines that PyTorch prints, as the plan's release words them. Users search for these. */
#ifndef SS_FINDINGS_SYMPTOM_H
#define SS_FINDINGS_SYMPTOM_H

#include "common/exec/outcome.h"

/* NULL for calls that cross unnoticed. */
const char *ss_collective_symptom(ss_arena *arena, const ss_plan *plan,
                                  const ss_collective_failure *failure);

const char *ss_oom_symptom(ss_arena *arena, const ss_plan *plan, const ss_oom *oom, uint32_t gpu);

const char *ss_fault_symptom(ss_arena *arena, const ss_plan *plan, const ss_program *program);

#endif
