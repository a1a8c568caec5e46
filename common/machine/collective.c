#include "common/machine/collective.h"

#include <math.h>

const char *ss_collective_name(ss_collective type)
{
    static const char *const names[SS_COLLECTIVE_COUNT] = {
        "all_gather", "reduce_scatter", "all_reduce", "broadcast", "reduce",
        "all_to_all", "send",           "recv",       "barrier",   "object"};
    return names[type];
}

const char *ss_reduction_name(ss_reduction reduction)
{
    static const char *const names[SS_REDUCTION_COUNT] = {"sum", "prod", "max", "min", "avg"};
    return names[reduction];
}

double ss_bus_factor(ss_collective type, uint32_t ranks)
{
    double others = (double)(ranks - 1) / ranks;
    if (type == SS_ALL_GATHER || type == SS_REDUCE_SCATTER || type == SS_ALL_TO_ALL)
        return others;
    return ss_has_root(type) || ss_is_p2p(type) ? 1.0 : 2.0 * others;
}

double ss_hops(ss_collective type, uint32_t ranks, uint32_t nodes)
{
    if (type == SS_ALL_TO_ALL || ss_is_p2p(type))
        return 1;
    if (type == SS_ALL_GATHER || type == SS_REDUCE_SCATTER || ss_has_root(type))
        return ranks - 1;
    /* Up and down a tree of nodes, in each of which the ranks form a chain. */
    return 2 * (ceil((double)ranks / nodes) - 1 + ceil(log2(nodes)));
}
