/* What is known to come before what, across one rank's streams. Each stream counts the work queued
 * on it; a vector of such counts says how far every stream has got by some point. */
#ifndef SS_PLAN_ORDER_H
#define SS_PLAN_ORDER_H

#include "common/plan/plan.h"

#define SS_ORDER_WIDTH 8 /* at least SS_STREAM_COUNT */

typedef struct ss_progress_vector {
    uint64_t of[SS_ORDER_WIDTH];
} ss_progress_vector;

typedef struct ss_order {
    ss_progress_vector streams[SS_STREAM_COUNT]; /* done before whatever is queued there next */
    ss_progress_vector groups[SS_GROUP_KINDS];   /* a group runs its collectives in turn */
    ss_progress_vector host;                     /* done as far as the host knows */
    ss_progress_vector *events;
} ss_order;

void ss_order_init(ss_arena *arena, const ss_program *program, ss_order *order);

/* Take in the next operation. */
void ss_order_advance(ss_order *order, const ss_op *op);

void ss_order_synchronize(ss_order *order);

void ss_vector_merge(ss_progress_vector *into, const ss_progress_vector *other);
bool ss_vector_covers(const ss_progress_vector *vector, const ss_progress_vector *other);

/* Whether the operation is work on its stream. */
bool ss_op_is_queued(const ss_op *op);

#endif
