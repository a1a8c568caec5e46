/* Where each rank's weights and optimizer state come from, by the plan's own operations. */
#ifndef SS_FINDINGS_PROVENANCE_H
#define SS_FINDINGS_PROVENANCE_H

#include "common/plan/plan.h"

/* Some ranks compute with values that others do not have. */
typedef struct ss_unequal_values {
    ss_ranks holders;   /* of the newest values */
    ss_ranks others;    /* none if all agree */
    bool is_checkpoint; /* or else the others have placeholders for the model's first values */
    uint32_t section;   /* of the load, or the last in which the placeholders were written */
} ss_unequal_values;

/* The first such difference in a section that uses the values, or else at the end. */
ss_unequal_values ss_find_unequal_values(ss_arena *arena, const ss_plan *plan);

#endif
