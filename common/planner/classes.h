/* Sorting ranks into classes that behave alike. */
#ifndef SS_PLANNER_CLASSES_H
#define SS_PLANNER_CLASSES_H

#include "common/planner/annotation.h"

/* Give each set of like ranks a program that holds only its ranks. The key is what the
 * planner may ask of a rank: the rank sets that the job names, its role, and its slices. */
void ss_classes_find(ss_arena *arena, ss_plan *plan, const ss_units *units);

#endif
