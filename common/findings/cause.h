/* From an outcome's facts to findings, and what the remedies need to know of their causes. Private
 * to findings/, fixes/ and diagnose/. */
#ifndef SS_FINDINGS_CAUSE_H
#define SS_FINDINGS_CAUSE_H

#include "common/findings/result.h"

/* collective_failure.c */
ss_finding ss_collective_finding(ss_arena *arena, const ss_plan *plan,
                                 const ss_collective_failure *failure);
ss_finding ss_stuck_finding(ss_arena *arena, const ss_result *result);

/* divergence.c: why ranks that should act alike do not. */
typedef struct ss_divergence {
    int32_t cut_tie;    /* a parameter that is tied on some of the ranks only, or SS_NONE */
    ss_indices actions; /* that some of the ranks take and others pass over */
    ss_indices skips;   /* actions in which some skip modules that others run */
} ss_divergence;
ss_divergence ss_find_divergence(ss_arena *arena, const ss_plan *plan,
                                 const ss_collective_failure *failure);
const char *ss_divergence_cause(ss_arena *arena, const ss_plan *plan,
                                const ss_collective_failure *failure);

/* oom.c */
ss_finding ss_oom_finding(ss_arena *arena, const ss_plan *plan, const ss_oom *oom);
ss_finding ss_host_oom_finding(ss_arena *arena, const ss_result *result);
bool ss_is_logits(const ss_plan *plan, const ss_op *op); /* an allocation for them, or their like */
void ss_warn_of_tight_memory(ss_arena *arena, ss_result *result);

/* exception.c */
ss_finding ss_exception_finding(ss_arena *arena, const ss_plan *plan, const ss_callers *raised);

/* replicas.c: false if all ranks that should hold equal weights do. */
bool ss_find_diverged_replicas(ss_arena *arena, const ss_plan *plan, ss_finding *finding_out);

/* warnings.c: what is wrong with a job although nothing fails. */
void ss_add_warnings(ss_arena *arena, ss_result *result);

/* assumptions.c */
void ss_list_assumptions(ss_arena *arena, ss_result *result);

/* NULL for action 0, which builds the model. */
static inline const ss_action *ss_action_at(const ss_job *job, uint32_t number)
{
    return number ? &job->program.at[number - 1] : NULL;
}

static inline bool ss_is_untied(const ss_model *model, const ss_units *units, int32_t parameter)
{
    return units->weight_of[parameter] != units->weight_of[model->parameters.at[parameter].same_as];
}

#endif
