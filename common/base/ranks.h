/* Sets of ranks, kept as ranges so that their cost does not follow the world size. */
#ifndef SS_BASE_RANKS_H
#define SS_BASE_RANKS_H

#include "common/base/arena.h"

typedef struct ss_rank_range {
    uint32_t first, last; /* both included */
} ss_rank_range;
typedef SS_VEC(ss_rank_range) ss_ranks; /* ascending; no two overlap or touch */

void ss_ranks_add(ss_arena *arena, ss_ranks *ranks, uint32_t first, uint32_t last); /* any order */
void ss_ranks_merge(ss_arena *arena, ss_ranks *ranks, const ss_ranks *more);
bool ss_ranks_contain(const ss_ranks *ranks, uint32_t rank);
uint32_t ss_ranks_size(const ss_ranks *ranks);

ss_ranks ss_ranks_without(ss_arena *arena, const ss_ranks *ranks, const ss_ranks *others);
uint32_t ss_ranks_overlap(const ss_ranks *ranks, const ss_ranks *others); /* how many share */
ss_ranks ss_ranks_common(ss_arena *arena, const ss_ranks *ranks, const ss_ranks *others);

/* "rank 3", "ranks 0-2, 5"; a long list is cut short and gives its size. */
const char *ss_ranks_describe(ss_arena *arena, const ss_ranks *ranks);

#define SS_MAX_RANK_RANGES 16384U /* in a set that a user writes */

/* "0,5" or "0-3,8". False if it is malformed, too long or names a rank outside the world. */
bool ss_ranks_parse(ss_arena *arena, const char *text, uint32_t world_size, ss_ranks *ranks_out);

#endif
