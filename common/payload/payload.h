/* Lowering a plan's operations on buffers to kernels on runs of elements. */
#ifndef SS_PAYLOAD_PAYLOAD_H
#define SS_PAYLOAD_PAYLOAD_H

#include "common/exec/executor.h"
#include "common/payload/placement.h"

/* Collective. Choose the stride, refuse a run that cannot be made, and set up its files and checks.
 */
ss_status ss_payload_prepare(ss_executor *x);

void ss_payload_apply(ss_actor *actor, const ss_op *op);
void ss_payload_fill(ss_actor *actor, const ss_op *op); /* its target, with the initial weights */
void ss_payload_begin_action(const ss_executor *x, ss_walker *walker);
void ss_payload_count_update(ss_executor *x, ss_walker *walker, const ss_op *op);

const ss_placement *ss_placement_of(ss_executor *x, ss_walker *walker, int32_t layout);

/* The bytes of payload in the buffer that `alloc` makes. */
uint64_t ss_payload_bytes(ss_actor *actor, const ss_op *alloc);

/* False if the buffer holds no weight's elements. */
bool ss_view_of(ss_actor *actor, int32_t buffer, ss_view *view_out);

/* Launch a copy of `kernel` on each run that all the views share. They are its target, source and
 * moments, from `first_role` on. `adapt` may change the copy, or return false to leave the run out.
 */
typedef enum ss_view_role { SS_AS_TARGET, SS_AS_SOURCE } ss_view_role;
typedef struct ss_sweep {
    ss_actor *actor;
    uint8_t stream;
    ss_kernel kernel;
    ss_view_role first_role;
    bool (*adapt)(const struct ss_sweep *sweep, int32_t weight, ss_kernel *kernel);
} ss_sweep;
void ss_sweep_views(ss_sweep *sweep, const ss_view *views, int count);

static inline ss_dtype ss_buffer_dtype(const ss_actor *actor, int32_t buffer)
{
    return actor->buffers[buffer].alloc->dtype;
}

#endif
