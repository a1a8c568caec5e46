#include "common/plan/verify.h"

#include "common/plan/cursor.h"
#include "common/plan/order.h"

#define CHECKED_ROUNDS 3 /* of a loop: by then its hazards across rounds have all come up */

typedef struct buffer_uses {
    bool live, on_host;
    uint8_t stream;
    ss_progress_vector written, used; /* the last write, and the last use on each stream */
} buffer_uses;

typedef struct verifier {
    ss_order order;
    buffer_uses *buffers;
    ss_progress_vector freed[SS_STREAM_COUNT]; /* uses of the blocks in each stream's cache */
} verifier;

static bool tiles(const ss_layout *layout)
{
    SS_EACH (entry, layout->entries) {
        if (entry->start + entry->numel > entry->chunk * layout->parts)
            return false;
        if (!layout->packed && entry->base + entry->chunk > layout->part_numel)
            return false;
        if (entry == layout->entries.at)
            continue;
        const ss_entry *before = entry - 1;
        bool beside = entry->base >= before->base + before->chunk;
        bool after = entry->base == before->base && entry->chunk == before->chunk &&
                     entry->start >= before->start + before->numel;
        if (!beside && !after)
            return false;
    }
    return true;
}

static const char *allocate(verifier *v, const ss_op *op)
{
    buffer_uses *buffer = &v->buffers[op->buffers[0]];
    if (buffer->live)
        return "allocates a buffer that lives";
    *buffer = (buffer_uses){.live = true, .on_host = op->device == SS_HOST, .stream = op->stream};
    if (!buffer->on_host)
        buffer->written = buffer->used = v->freed[op->stream];
    return NULL;
}

/* The allocator itself holds a block back for the streams named to record_stream(). */
static const char *release(verifier *v, const ss_op *op)
{
    buffer_uses *buffer = &v->buffers[op->buffers[0]];
    if (!buffer->live)
        return "frees a buffer that does not live";
    buffer->live = false;
    for (int stream = 0; stream < SS_STREAM_COUNT; stream++)
        if (op->free.other_streams & 1U << stream)
            buffer->used.of[stream] = 0;
    if (!buffer->on_host)
        ss_vector_merge(&v->freed[buffer->stream], &buffer->used);
    return NULL;
}

static const char *use(verifier *v, const ss_op *op, int index)
{
    buffer_uses *buffer = &v->buffers[op->buffers[index]];
    const ss_progress_vector *now = &v->order.streams[op->stream];
    bool writes = index == 0 || (op->kind == SS_OP_UPDATE && index >= 2);
    if (!buffer->live)
        return "uses a buffer that does not live";
    if (!ss_vector_covers(now, writes ? &buffer->used : &buffer->written))
        return "is not ordered after another stream's use of its buffer";
    buffer->used.of[op->stream] = now->of[op->stream];
    if (writes) {
        buffer->used = (ss_progress_vector){0};
        buffer->used.of[op->stream] = now->of[op->stream];
        buffer->written = buffer->used;
    }
    return NULL;
}

static const char *check_op(verifier *v, const ss_op *op)
{
    ss_order_advance(&v->order, op);
    if (op->kind == SS_OP_ALLOC)
        return allocate(v, op);
    if (op->kind == SS_OP_FREE)
        return release(v, op);
    const char *problem = NULL;
    for (int i = 0; i < SS_OP_BUFFERS && !problem; i++)
        if (op->buffers[i] != SS_NONE)
            problem = use(v, op, i);
    return problem;
}

static ss_status check_program(ss_arena *arena, const ss_program *program, ss_error *err)
{
    SS_EACH (layout, program->layouts)
        if (!tiles(layout))
            return ss_fail(err, SS_EINTERNAL,
                           "internal error: a layout of rank %u has an overlap or a gap",
                           program->rank);
    verifier v = {.buffers = SS_NEW(arena, buffer_uses, program->buffer_count)};
    ss_order_init(arena, program, &v.order);
    ss_cursor cursor = {.program = program};
    for (const ss_op *op = NULL; (op = ss_cursor_next(&cursor));) {
        const char *problem = check_op(&v, op);
        if (problem)
            return ss_fail(
                err, SS_EINTERNAL, "internal error: operation %zu of rank %u (action %u, %s) %s",
                cursor.next - 1, program->rank, op->action, ss_phase_name(op->phase), problem);
        for (uint32_t depth = 0; depth < cursor.depth; depth++)
            if (cursor.loops[depth].left > CHECKED_ROUNDS)
                cursor.loops[depth].left = CHECKED_ROUNDS;
    }
    return SS_OK;
}

ss_status ss_plan_verify(const ss_plan *plan, ss_error *err)
{
    ss_arena *arena = ss_arena_create();
    ss_status status = SS_OK;
    for (size_t i = 0; i < plan->programs.count && status == SS_OK; i++)
        status = check_program(arena, &plan->programs.at[i], err);
    ss_arena_free(arena);
    return status;
}
