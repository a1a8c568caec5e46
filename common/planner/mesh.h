/* Process groups. Each kind cuts the world into equal groups of evenly spaced ranks. */
#ifndef SS_PLANNER_MESH_H
#define SS_PLANNER_MESH_H

#include <stdint.h>

typedef enum ss_group_kind {
    SS_GROUP_WORLD,
    SS_GROUP_SHARD,   /* a plan uses the world instead, unless the job makes a group of its own */
    SS_GROUP_REPLICA, /* likewise */
    SS_GROUP_KINDS
} ss_group_kind;

typedef struct ss_group {
    uint32_t size, stride;
} ss_group;

static inline const char *ss_group_name(ss_group_kind kind)
{
    static const char *const names[SS_GROUP_KINDS] = {"world", "shard", "replica"};
    return names[kind];
}

static inline uint32_t ss_group_index(ss_group group, uint32_t rank)
{
    return rank / group.stride % group.size;
}

/* Which of its kind's groups holds `rank`. */
static inline uint32_t ss_group_number(ss_group group, uint32_t rank)
{
    return rank / (group.size * group.stride) * group.stride + rank % group.stride;
}

/* Member number `index` of the group that holds `rank`. */
static inline uint32_t ss_group_member(ss_group group, uint32_t rank, uint32_t index)
{
    return rank - ss_group_index(group, rank) * group.stride + index * group.stride;
}

#endif
