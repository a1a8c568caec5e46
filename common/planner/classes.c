#include "common/planner/classes.h"

static uint32_t lowest(const ss_ranks *ranks)
{
    return ranks->at[0].first;
}

static uint32_t highest(const ss_ranks *ranks)
{
    return ranks->at[ranks->count - 1].last;
}

bool ss_rank_is_in(ss_rank_class *ranks, const ss_ranks *set)
{
    ss_ranks *members = &ranks->members;
    bool is_in = ss_ranks_contain(set, lowest(members));
    bool all_agree = lowest(members) == highest(members) ||
                     (is_in && set->count == 1 && highest(members) <= highest(set)) ||
                     ss_ranks_overlap(members, set) == (is_in ? ss_ranks_size(members) : 0);
    if (!all_agree)
        *members = (is_in ? ss_ranks_common : ss_ranks_without)(ranks->arena, members, set);
    return is_in;
}

static ss_coordinate_bounds *bounds_of(ss_rank_class *ranks, ss_mesh_dim dim)
{
    SS_EACH (bounds, ranks->bounds)
        if (bounds->dim.size == dim.size && bounds->dim.stride == dim.stride)
            return bounds;
    SS_PUSH(ranks->arena, ranks->bounds, (ss_coordinate_bounds){dim, 0, dim.size});
    return &ranks->bounds.at[ranks->bounds.count - 1];
}

bool ss_rank_is_before(ss_rank_class *ranks, ss_mesh_dim dim, uint32_t edge)
{
    ss_coordinate_bounds *bounds = bounds_of(ranks, dim);
    if (edge <= bounds->first || edge >= bounds->end)
        return edge >= bounds->end;
    ss_ranks before = ss_mesh_ranks_before(ranks->arena, ranks->mesh, dim, edge);
    bool is_before = ss_rank_is_in(ranks, &before);
    *(is_before ? &bounds->end : &bounds->first) = edge;
    return is_before;
}

uint32_t ss_least_coordinate(ss_rank_class *ranks, ss_mesh_dim dim)
{
    return bounds_of(ranks, dim)->first;
}

static uint32_t peers_in(ss_mesh_dim dim, uint32_t rank, const ss_ranks *set)
{
    uint32_t first = rank - ss_coordinate(dim, rank) * dim.stride;
    uint32_t count = 0;
    for (uint32_t i = 0; i < dim.size; i++)
        count += ss_ranks_contain(set, first + i * dim.stride);
    return count;
}

uint32_t ss_count_peers_in(ss_rank_class *ranks, ss_mesh_dim dim, const ss_ranks *set)
{
    uint32_t count = peers_in(dim, lowest(&ranks->members), set);
    ss_ranks alike = {0};
    SS_EACH (range, ranks->members)
        for (uint32_t rank = range->first; rank <= range->last; rank++)
            if (peers_in(dim, rank, set) == count)
                ss_ranks_add(ranks->arena, &alike, rank, rank);
    ranks->members = alike;
    return count;
}
