/* The list of engines. */
#ifndef SS_PLANNER_ENGINES_H
#define SS_PLANNER_ENGINES_H

#include "common/planner/engine.h"

const ss_engine *ss_engine_of(const ss_job *job);

ss_precision ss_weight_precision(const ss_job *job, const ss_model *model, const ss_units *units,
                                 int32_t weight);

#endif
