/* Why, in the job's terms, the members of a group left each other's schedule. Only three things set
 * ranks apart: how they built the model, which actions they take, and which modules their data
 * skips. The plan must be the planner's. */
#ifndef SS_FINDINGS_DIVERGENCE_H
#define SS_FINDINGS_DIVERGENCE_H

#include "common/exec/outcome.h"
#include "common/planner/annotation.h"

typedef struct ss_divergence {
    int32_t cut_tie;    /* a parameter that is tied on some of the ranks only, or SS_NONE */
    ss_indices actions; /* that some of the ranks take and others pass over */
    ss_indices skips;   /* actions in which some skip modules that others run */
} ss_divergence;

ss_divergence ss_find_divergence(ss_arena *arena, const ss_plan *plan,
                                 const ss_collective_failure *failure);

/* NULL if the job sets no ranks apart. */
const char *ss_divergence_cause(ss_arena *arena, const ss_plan *plan,
                                const ss_collective_failure *failure);

static inline bool ss_is_untied(const ss_model *model, const ss_units *units, int32_t parameter)
{
    return units->weight_of[parameter] != units->weight_of[model->parameters.at[parameter].same_as];
}

#endif
