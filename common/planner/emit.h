/* Writing operations. Each takes its origin, stream and device from the planner. Buffers are
 * counted by their holders, as Python counts tensors, and the last one to drop a buffer frees it.
 */
#ifndef SS_PLANNER_EMIT_H
#define SS_PLANNER_EMIT_H

#include "common/planner/planner.h"

/* The pointer is good until the next operation is written. */
ss_op *ss_emit_op(ss_planner *p, ss_op_kind kind);
ss_op *ss_last_op(ss_planner *p);

int32_t ss_add_layout(ss_planner *p, const ss_layout *layout); /* equal layouts share a number */
int32_t ss_layout_of_weight(ss_planner *p, int32_t weight);    /* that weight alone, uncut */

int32_t ss_alloc_plain(ss_planner *p, ss_use use, ss_dtype dtype, uint64_t numel);
int32_t ss_alloc_part(ss_planner *p, ss_use use, ss_dtype dtype, int32_t layout);
int32_t ss_alloc_whole(ss_planner *p, ss_use use, ss_dtype dtype, int32_t layout);
/* Make the buffer just allocated larger than its contents. */
void ss_enlarge(ss_planner *p, int32_t buffer, uint64_t bytes);

static inline const ss_live_buffer *ss_buffer(const ss_planner *p, int32_t buffer)
{
    return &p->buffers.at[buffer];
}

/* These three accept SS_NONE. */
int32_t ss_share(ss_planner *p, int32_t buffer);
void ss_drop(ss_planner *p, int32_t *buffer); /* leaves SS_NONE behind */
void ss_record_stream(ss_planner *p, int32_t buffer, ss_stream stream);

void ss_keep(ss_planner *p, int32_t buffer); /* the action takes over the caller's hold */
void ss_drop_kept(ss_planner *p, size_t from);

/* An operation on elements, which costs the bytes of the smaller buffer, read and written. */
ss_op *ss_emit_elements(ss_planner *p, ss_op_kind kind, int32_t target, int32_t source);
/* Give new weights the model's values, or else whatever to_empty() leaves. */
void ss_fill_weights(ss_planner *p, int32_t buffer, bool has_values);
ss_op *ss_copy(ss_planner *p, int32_t target, int32_t source);
void ss_accumulate(ss_planner *p, int32_t *total, int32_t addend); /* takes over `addend` */

ss_op *ss_call_group(ss_planner *p, ss_collective type, ss_group_kind group, int32_t output,
                     int32_t input);
/* One on bookkeeping, with buffers of its own. */
ss_op *ss_call_small(ss_planner *p, ss_collective type, ss_group_kind group, ss_dtype dtype,
                     uint64_t numel_in);
/* A barrier or a pickled exchange, whose end the host waits for. */
void ss_call_blocking(ss_planner *p, ss_collective type, ss_group_kind group);

uint32_t ss_new_events(ss_planner *p, size_t count); /* the first one's number */
void ss_record(ss_planner *p, ss_stream stream, uint32_t event);
void ss_wait(ss_planner *p, ss_stream stream, uint32_t event);
void ss_wait_stream(ss_planner *p, ss_stream waiter, ss_stream other);
void ss_host_wait_stream(ss_planner *p, ss_stream stream);

/* Start from this, as absent fields are SS_NONE. */
ss_fault ss_new_fault(ss_fault_kind kind, int32_t module, int32_t parameter);
void ss_raise(ss_planner *p, ss_fault fault);

/* Plan `body` `count` times. Once two rounds in a row come out alike, the rest are a loop. */
void ss_repeat(ss_planner *p, uint64_t count, void (*body)(ss_planner *p, const void *context),
               const void *context);

#endif
