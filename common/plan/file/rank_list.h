/* Ordered lists of ranks as text: "3,0", "0-7", "7-0", and with a stride as in Slurm, "0-63:8". */
#ifndef SS_PLAN_FILE_RANK_LIST_H
#define SS_PLAN_FILE_RANK_LIST_H

#include "common/base/node.h"
#include "common/base/ranks.h"
#include "common/plan/comm.h"

/* From such a text, or a list of them. It names at least one rank, and at most `world_size`. */
ss_status ss_read_rank_list(ss_arena *arena, const ss_node *node, uint32_t world_size,
                            ss_rank_runs *runs_out, ss_error *err);

const char *ss_format_rank_list(ss_arena *arena, const ss_rank_runs *runs);
const char *ss_format_rank_set(ss_arena *arena, const ss_ranks *ranks);

uint64_t ss_rank_list_size(const ss_rank_runs *runs);

static inline uint32_t ss_rank_in_run(const ss_rank_run *run, uint32_t i)
{
    return (uint32_t)(run->first + (int64_t)i * run->stride);
}

#endif
