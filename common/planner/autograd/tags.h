/* Under tensor parallelism each value is tagged, and the first operator to mix tags raises. */
#ifndef SS_PLANNER_AUTOGRAD_TAGS_H
#define SS_PLANNER_AUTOGRAD_TAGS_H

#include "common/planner/autograd/tape.h"

/* In rising order: an operator's output gets its operands' highest. */
typedef enum ss_tag {
    SS_TAG_CONSTANT, /* plain, and made from no weight, so the same for every head */
    SS_TAG_PLAIN,
    SS_TAG_SLICE, /* plain, and only this rank's columns */
    SS_TAG_DTENSOR
} ss_tag;

void ss_tag_step(ss_planner *p, const ss_step *step);

#endif
