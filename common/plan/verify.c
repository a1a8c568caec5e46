#include "common/plan/verify.h"

#include "common/plan/cursor.h"
#include "common/plan/order.h"

#define CHECKED_ROUNDS 3 /* of a loop: by then its hazards across rounds have all come up */

typedef struct buffer_uses {
    bool live, on_host;
    uint16_t stream;
    ss_vector_clock written, used; /* the last write, and the last use on each stream */
    SS_VEC(uint16_t) other_streams;
} buffer_uses;

typedef struct verifier {
    ss_arena *arena;
    ss_order order;
    buffer_uses *buffers;
    ss_vector_clock *freed; /* by stream: uses of the blocks in its cache */
} verifier;

static void assign(verifier *v, ss_vector_clock *into, const ss_vector_clock *other)
{
    into->count = 0;
    ss_vector_merge(v->arena, into, other);
}

static const char *allocate(verifier *v, const ss_op *op)
{
    static const ss_vector_clock none;
    buffer_uses *buffer = &v->buffers[op->buffers[0]];
    if (buffer->live)
        return "allocates a buffer that lives";
    buffer->live = true;
    buffer->on_host = op->device == SS_HOST;
    buffer->stream = op->stream;
    buffer->other_streams.count = 0;
    assign(v, &buffer->used, buffer->on_host ? &none : &v->freed[op->stream]);
    assign(v, &buffer->written, &buffer->used);
    return NULL;
}

/* The allocator itself holds a block back for the streams named to record_stream(). */
static const char *release(verifier *v, const ss_op *op)
{
    buffer_uses *buffer = &v->buffers[op->buffers[0]];
    if (!buffer->live)
        return "frees a buffer that does not live";
    buffer->live = false;
    SS_EACH (stream, buffer->other_streams)
        ss_vector_set(v->arena, &buffer->used, *stream, 0);
    if (!buffer->on_host)
        ss_vector_merge(v->arena, &v->freed[buffer->stream], &buffer->used);
    return NULL;
}

static const char *use(verifier *v, const ss_op *op, int index)
{
    buffer_uses *buffer = &v->buffers[op->buffers[index]];
    bool writes = index == 0 || (op->kind == SS_OP_UPDATE && index >= 2);
    if (!buffer->live)
        return "uses a buffer that does not live";
    if (op->kind == SS_OP_RECORD_STREAM) {
        SS_PUSH(v->arena, buffer->other_streams, op->stream);
        return NULL;
    }
    if (!ss_order_precedes(&v->order, writes ? &buffer->used : &buffer->written, op->stream))
        return "is not ordered after another stream's use of its buffer";
    if (writes)
        buffer->used.count = 0;
    ss_vector_set(v->arena, &buffer->used, op->stream, ss_vector_at(&v->order.queued, op->stream));
    if (writes)
        assign(v, &buffer->written, &buffer->used);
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

static ss_status check_program(ss_arena *arena, const ss_plan *plan, const ss_program *program,
                               ss_error *err)
{
    verifier v = {.arena = arena,
                  .order.arena = arena,
                  .buffers = SS_NEW(arena, buffer_uses, program->buffer_count),
                  .freed = SS_NEW(arena, ss_vector_clock, plan->streams.count)};
    ss_cursor cursor = {.program = program};
    for (const ss_op *op = NULL; (op = ss_cursor_next(&cursor));) {
        const char *problem = check_op(&v, op);
        if (problem)
            return ss_fail(err, SS_EINTERNAL,
                           "internal error: operation %zu of rank %u (action %u, %s) %s",
                           cursor.next - 1, program->rank, op->section,
                           ss_phase_name(ss_origin_of(plan, op)->phase), problem);
        for (uint32_t depth = 0; depth < cursor.depth; depth++)
            if (cursor.loops[depth].left > CHECKED_ROUNDS)
                cursor.loops[depth].left = CHECKED_ROUNDS;
    }
    return SS_OK;
}

ss_status ss_plan_verify(const ss_plan *plan, ss_error *err)
{
    ss_status status = SS_OK;
    for (size_t i = 0; i < plan->programs.count && status == SS_OK; i++) {
        ss_arena *arena = ss_arena_create();
        status = check_program(arena, plan, &plan->programs.at[i], err);
        ss_arena_free(arena);
    }
    return status;
}
