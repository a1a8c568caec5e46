/* The planner's faults in words. */
#ifndef SS_FINDINGS_FAULTS_H
#define SS_FINDINGS_FAULTS_H

#include "common/planner/annotation.h"

/* Give the planner's exceptions their texts, so that the plan can do without its annotation. */
void ss_word_faults(ss_arena *arena, ss_plan *plan);

#endif
