/* How long each operation takes by itself. Overlap and waiting come from the clock, not from here.
 * docs/step-time.md gives the model. */
#ifndef SS_MACHINE_COST_H
#define SS_MACHINE_COST_H

#include "common/plan/plan.h"
#include "common/machine/constants.h"

typedef struct ss_costs ss_costs;

/* SS_EINPUT if cluster.topology or cluster.profile is bad. */
ss_status ss_costs_create(ss_arena *arena, const ss_plan *plan, const ss_constants *constants,
                          const ss_costs **costs_out, ss_error *err);

typedef struct ss_cost {
    double host_seconds; /* to launch it */
    double seconds;      /* on its stream; infinite over a dead link */
} ss_cost;

/* `fused_bytes` starts at 0, and carries one stream's open fusion from each call to the next. */
ss_cost ss_work_cost(const ss_costs *costs, const ss_op *op, uint64_t *fused_bytes);
ss_cost ss_collective_cost(const ss_costs *costs, const ss_op *op);

#endif
