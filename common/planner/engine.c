#include "common/planner/engine.h"

#include <string.h>

bool ss_engine_is_complete(const ss_engine *engine)
{
    const void *entries[sizeof *engine / sizeof(void *)];
    memcpy(entries, engine, sizeof entries);
    for (size_t i = 0; i < SS_COUNT(entries); i++)
        if (!entries[i])
            return false;
    return true;
}

bool ss_always(const ss_job *job)
{
    (void)job;
    return true;
}

bool ss_never(const ss_job *job)
{
    (void)job;
    return false;
}
