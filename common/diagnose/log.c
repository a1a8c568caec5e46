#include "common/diagnose/log.h"

#include "common/base/size.h"

ss_log_rank *ss_log_rank_of(ss_log *log, uint64_t rank)
{
    if (rank >= SS_MAX_SEEN_RANKS)
        return &log->unnamed;
    while (log->ranks.count <= rank)
        SS_PUSH(log->arena, log->ranks, NULL);
    if (!log->ranks.at[rank])
        log->ranks.at[rank] = SS_NEW(log->arena, ss_log_rank, 1);
    log->world_size = (uint32_t)ss_max(log->world_size, rank + 1);
    return log->ranks.at[rank];
}
