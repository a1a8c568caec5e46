#include "common/plan/order.h"

#include "common/base/size.h"

void ss_order_init(ss_arena *arena, const ss_program *program, ss_order *order)
{
    *order = (ss_order){.events = SS_NEW(arena, ss_progress_vector, program->event_count)};
}

void ss_vector_merge(ss_progress_vector *into, const ss_progress_vector *other)
{
    for (int stream = 0; stream < SS_STREAM_COUNT; stream++)
        into->of[stream] = ss_max(into->of[stream], other->of[stream]);
}

bool ss_vector_covers(const ss_progress_vector *vector, const ss_progress_vector *other)
{
    for (int stream = 0; stream < SS_STREAM_COUNT; stream++)
        if (vector->of[stream] < other->of[stream])
            return false;
    return true;
}

bool ss_op_is_queued(const ss_op *op)
{
    return op->kind >= SS_OP_COMPUTE && op->kind <= SS_OP_COLLECTIVE;
}

/* Work that the host queues from now on starts after all that the host knows to be done. */
static void spread_host_knowledge(ss_order *order)
{
    for (int stream = 0; stream < SS_STREAM_COUNT; stream++)
        ss_vector_merge(&order->streams[stream], &order->host);
}

void ss_order_synchronize(ss_order *order)
{
    for (int stream = 0; stream < SS_STREAM_COUNT; stream++)
        ss_vector_merge(&order->host, &order->streams[stream]);
    spread_host_knowledge(order);
}

void ss_order_advance(ss_order *order, const ss_op *op)
{
    ss_progress_vector *stream = &order->streams[op->stream];
    stream->of[op->stream] += ss_op_is_queued(op);
    switch (op->kind) {
    case SS_OP_COLLECTIVE:
        ss_vector_merge(stream, &order->groups[op->call.group]);
        order->groups[op->call.group] = *stream;
        break;
    case SS_OP_RECORD:
        order->events[op->event] = *stream;
        break;
    case SS_OP_WAIT:
        ss_vector_merge(stream, &order->events[op->event]);
        break;
    case SS_OP_HOST_WAIT:
        ss_vector_merge(&order->host, &order->events[op->event]);
        spread_host_knowledge(order);
        break;
    case SS_OP_SYNCHRONIZE:
    case SS_OP_EMPTY_CACHE:
        ss_order_synchronize(order);
        break;
    default:
        break;
    }
}
