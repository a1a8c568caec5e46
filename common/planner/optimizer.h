/* Clipping, the optimizer's step, and its state. */
#ifndef SS_PLANNER_OPTIMIZER_H
#define SS_PLANNER_OPTIMIZER_H

#include "common/planner/planner.h"

void ss_make_optimizer(ss_planner *p);

/* Clip if the job does, step, and set the gradients to None. */
void ss_optimizer_step(ss_planner *p);

/* Give a master new moments, all zero, where its weights are now. Any old ones are the caller's. */
void ss_allocate_moments(ss_planner *p, ss_master *master);

static inline bool ss_has_moments(const ss_master *master)
{
    return master->moments[0] != SS_NONE;
}

#endif
