/* The communicators of a planned job, in the order of the plan's table. */
#ifndef SS_PLANNER_MESH_H
#define SS_PLANNER_MESH_H

typedef enum ss_group_kind {
    SS_GROUP_WORLD,
    SS_GROUP_SHARD,   /* a plan uses the world instead, unless the job makes a group of its own */
    SS_GROUP_REPLICA, /* likewise */
    SS_GROUP_KINDS
} ss_group_kind;

#endif
