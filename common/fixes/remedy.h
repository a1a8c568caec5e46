/* What every file of remedies needs. Private to fixes/ and tune/. */
#ifndef SS_FIXES_REMEDY_H
#define SS_FIXES_REMEDY_H

#include "common/findings/result.h"
#include "common/findings/words.h"
#include "common/planner/engines.h"

static inline const ss_engine_remedies *ss_engine_advice(const ss_advice *advice)
{
    return ss_engine_of(advice->job)->remedies;
}

static inline bool ss_has_units(const ss_job *job)
{
    return ss_engine_of(job)->has_units(job);
}

#endif
