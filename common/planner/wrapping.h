/* What FSDP1 and FSDP2 share in making units and in running them in order. */
#ifndef SS_PLANNER_WRAPPING_H
#define SS_PLANNER_WRAPPING_H

#include "common/planner/planner.h"

/* Raise if the wrap policy names a class that the model lacks, or picks a container. */
void ss_check_policy(ss_planner *p);

/* Raise `kind` if two of a unit's weights differ in dtype, or in whether they train. */
void ss_require_uniform(ss_planner *p, const ss_unit *unit, ss_fault_kind kind,
                        bool trainable_only);

/* The first unit to run takes itself for the root, and claims every unit below it. */
typedef enum ss_role { SS_ROLE_UNKNOWN, SS_ROLE_ROOT, SS_ROLE_INNER } ss_role;
void ss_settle_roles(ss_planner *p, ss_role *roles, int32_t unit);

void ss_raise_in_unit(ss_planner *p, ss_fault_kind kind, int32_t unit);
void ss_raise_split_tie(ss_planner *p, int32_t name, int32_t other_name);

/* Make a unit's module the origin of what follows. */
void ss_move_to_unit(ss_planner *p, int32_t unit);

#endif
