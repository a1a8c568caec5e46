/* From an outcome's facts to findings. Private to findings/. */
#ifndef SS_FINDINGS_CAUSE_H
#define SS_FINDINGS_CAUSE_H

#include "common/findings/result.h"

/* collective_failure.c */
ss_finding ss_collective_finding(ss_arena *arena, const ss_plan *plan,
                                 const ss_collective_failure *failure);
ss_finding ss_stuck_finding(ss_arena *arena, const ss_result *result);

/* oom.c */
ss_finding ss_oom_finding(ss_arena *arena, const ss_plan *plan, const ss_oom *oom);
ss_finding ss_host_oom_finding(ss_arena *arena, const ss_result *result);
void ss_warn_of_tight_memory(ss_arena *arena, ss_result *result);

/* exception.c */
ss_finding ss_exception_finding(ss_arena *arena, const ss_plan *plan, const ss_callers *raised);

/* replicas.c: false if all ranks that should hold equal weights do. */
bool ss_find_diverged_replicas(ss_arena *arena, const ss_plan *plan, ss_finding *finding_out);

/* warnings.c: what is wrong with a job although nothing fails. */
void ss_add_warnings(ss_arena *arena, ss_result *result);

/* assumptions.c */
void ss_list_assumptions(ss_arena *arena, ss_result *result);

static inline ss_ranks ss_all_ranks(ss_arena *arena, const ss_plan *plan)
{
    ss_ranks all = {0};
    ss_ranks_add(arena, &all, 0, plan->machine.world_size - 1);
    return all;
}

#endif
