/* Finding the ranks that share a program. The planner never sees a rank's number: it can only ask
 * where the rank is on the mesh, or whether it is in a set. Each answer is that of the lowest
 * member, and drops the members that would answer otherwise. Those that are left at the end have
 * had the same answers, so one program is right for them all; the rest are planned next. */
#ifndef SS_PLANNER_CLASSES_H
#define SS_PLANNER_CLASSES_H

#include "common/planner/mesh.h"

/* What the answers so far say of one coordinate: it lies in [first, end). */
typedef struct ss_coordinate_bounds {
    ss_mesh_dim dim;
    uint32_t first, end;
} ss_coordinate_bounds;

/* Start with an arena, the mesh, and every rank that has no program yet. */
typedef struct ss_rank_class {
    ss_arena *arena;
    const ss_mesh *mesh;
    ss_ranks members;
    SS_VEC(ss_coordinate_bounds) bounds;
} ss_rank_class;

bool ss_rank_is_in(ss_rank_class *ranks, const ss_ranks *set);

/* Whether the rank's coordinate is below `edge`. */
bool ss_rank_is_before(ss_rank_class *ranks, ss_mesh_dim dim, uint32_t edge);

static inline bool ss_rank_is_first(ss_rank_class *ranks, ss_mesh_dim dim)
{
    return ss_rank_is_before(ranks, dim, 1);
}

/* The lowest coordinate that fits the answers so far. It asks nothing. */
uint32_t ss_least_coordinate(ss_rank_class *ranks, ss_mesh_dim dim);

/* How many of the rank's group along `dim`, itself included, are in `set`. */
uint32_t ss_count_peers_in(ss_rank_class *ranks, ss_mesh_dim dim, const ss_ranks *set);

#endif
