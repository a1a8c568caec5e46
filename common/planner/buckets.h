/* Putting tensors into buckets (compute_bucket_assignment_by_size in c10d's reducer.cpp), and
 * broadcasting them that way. */
#ifndef SS_PLANNER_BUCKETS_H
#define SS_PLANNER_BUCKETS_H

#include "common/planner/planner.h"

typedef struct ss_item {
    int32_t buffer;
    int32_t weight; /* SS_NONE for one of the model's buffers */
} ss_item;
typedef SS_VEC(ss_item) ss_items;

typedef struct ss_bucket_limits {
    uint64_t first_bytes, later_bytes; /* for each dtype and device */
    bool in_closing_order;             /* otherwise in the order of their first tensors */
} ss_bucket_limits;

typedef SS_VEC(ss_items) ss_item_buckets;

ss_item_buckets ss_fill_buckets(ss_planner *p, const ss_items *items, ss_bucket_limits limits);

/* One buffer for a bucket's tensors, end to end. */
int32_t ss_alloc_bucket(ss_planner *p, const ss_items *bucket, ss_use use);

/* Give every member of the group its first member's values. */
void ss_broadcast_items(ss_planner *p, ss_group_kind group, const ss_items *items);

#endif
