/* Putting tensors into buckets (compute_bucket_assignment_by_size in c10d's reducer.cpp), and
 * broadcasting them that way. */
#ifndef SS_PLANNER_BUCKETS_H
#define SS_PLANNER_BUCKETS_H

#include "common/planner/planner.h"

typedef struct ss_bucket_tensor {
    int32_t buffer;
    int32_t weight; /* SS_NONE for one of the model's buffers */
} ss_bucket_tensor;
typedef SS_VEC(ss_bucket_tensor) ss_bucket_tensors;

typedef struct ss_bucket_limits {
    uint64_t first_bytes, later_bytes; /* for each dtype and device */
    bool in_closing_order;             /* otherwise in the order of their first tensors */
} ss_bucket_limits;

typedef SS_VEC(ss_bucket_tensors) ss_bucket_assignment;

ss_bucket_assignment ss_assign_buckets(ss_planner *p, const ss_bucket_tensors *items,
                                       ss_bucket_limits limits);

/* One buffer for a bucket's tensors, end to end. */
int32_t ss_alloc_bucket(ss_planner *p, const ss_bucket_tensors *bucket, ss_use use);

/* broadcast_coalesced(): give every member of the group its first member's values. */
void ss_broadcast_coalesced(ss_planner *p, uint16_t group, const ss_bucket_tensors *items);

#endif
