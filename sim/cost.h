/* How long each operation takes by itself. Overlap and waiting come from the clock, not from here.
 */
#ifndef SS_SIM_COST_H
#define SS_SIM_COST_H

#include "common/plan/plan.h"

typedef struct ss_costs ss_costs;

ss_status ss_costs_create(ss_arena *arena, const ss_plan *plan, const ss_costs **costs_out,
                          ss_error *err);

double ss_launch_seconds(const ss_costs *costs, const ss_op *op); /* of the host's time */
double ss_work_seconds(const ss_costs *costs, const ss_op *op);
double ss_collective_seconds(const ss_costs *costs,
                             const ss_op *op); /* infinite over a dead link */

#endif
