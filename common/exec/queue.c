#include "common/exec/queue.h"

#include <string.h>

static ss_fence *new_fence(ss_queue *q, uint16_t stream)
{
    ss_fence *fence = q->spare_fences ? q->spare_fences : SS_NEW(q->arena, ss_fence, 1);
    q->spare_fences = fence->next_spare;
    *fence = (ss_fence){.number = ++q->fences_made, .holders = 1, .stream = stream};
    return fence;
}

static void drop_fence(ss_queue *q, ss_fence *fence)
{
    if (!fence || --fence->holders)
        return;
    fence->next_spare = q->spare_fences;
    q->spare_fences = fence;
}

static void set_point(ss_queue *q, ss_point *point, ss_point value)
{
    if (value.fence)
        value.fence->holders++;
    drop_fence(q, point->fence);
    *point = value;
}

bool ss_point_is_reached(ss_queue *q, ss_point *point)
{
    if (point->fence && point->fence->is_reached)
        set_point(q, point, (ss_point){.seconds = point->fence->seconds});
    return !point->fence;
}

ss_endpoint *ss_queue_endpoint(ss_queue *q, uint32_t comm)
{
    SS_EXTEND(q->arena, q->endpoints, comm + 1U);
    return &q->endpoints.at[comm];
}

ss_point *ss_queue_event(ss_queue *q, uint32_t event)
{
    SS_EXTEND(q->arena, q->events, (size_t)event + 1);
    return &q->events.at[event];
}

static void keep_copy(ss_queue *q, ss_queued *item)
{
    const ss_op *op = item->op;
    item->copy = *op;
    item->op = &item->copy;
    if (op->kind != SS_OP_CALL || !op->call.splits)
        return;
    size_t count = ss_split_count(q->plan, op);
    SS_EXTEND(q->arena, item->splits, count);
    item->copy.call.splits = memcpy(item->splits.at, op->call.splits, count * sizeof(uint64_t));
}

static ss_queued *new_item(ss_queue *q, const ss_op *op, ss_ticket ticket)
{
    ss_queued *item = q->spare_items ? q->spare_items : SS_NEW(q->arena, ss_queued, 1);
    q->spare_items = item->next;
    memset(item, 0, offsetof(ss_queued, copy));
    item->op = op;
    item->ticket = ticket;
    if (q->copies_ops)
        keep_copy(q, item);
    q->count++;
    return item;
}

static void append(ss_queued_list *list, ss_queued_list more)
{
    *(list->head ? &list->tail->next : &list->head) = more.head;
    list->tail = more.tail;
}

static ss_queued_list *stream_of(ss_queue *q, uint16_t stream)
{
    SS_EXTEND(q->arena, q->streams, stream + 1U);
    return &q->streams.at[stream];
}

static void note_blocked(ss_queue *q, uint16_t stream)
{
    SS_PUSH(q->arena, q->blocked, stream);
    size_t i = q->blocked.count - 1;
    for (; i && q->blocked.at[i - 1] > stream; i--)
        q->blocked.at[i] = q->blocked.at[i - 1];
    q->blocked.at[i] = stream;
}

static void enqueue(ss_queue *q, uint16_t stream, ss_queued_list items)
{
    if (!stream_of(q, stream)->head)
        note_blocked(q, stream);
    append(&q->streams.at[stream], items);
}

static void keep_work(ss_queue *q, uint16_t stream, const ss_op *op, ss_ticket ticket)
{
    ss_queued *item = new_item(q, op, ticket);
    if (op->kind == SS_OP_WAIT) {
        set_point(q, &item->after, *ss_queue_event(q, op->event));
    } else if (op->kind == SS_OP_RECORD) {
        item->reaches = new_fence(q, stream);
        set_point(q, ss_queue_event(q, op->event), (ss_point){.fence = item->reaches});
    }
    enqueue(q, stream, (ss_queued_list){item, item});
}

void ss_queue_work(ss_queue *q, const ss_op *op)
{
    bool marks_step = op->kind == SS_OP_BEGIN_STEP || op->kind == SS_OP_END_STEP;
    uint16_t stream = marks_step ? SS_DEFAULT_STREAM : op->stream;
    ss_ticket ticket = ss_clock_launch(q->clock, op);
    if (stream_of(q, stream)->head ||
        (op->kind == SS_OP_WAIT && !ss_point_is_reached(q, ss_queue_event(q, op->event))))
        keep_work(q, stream, op, ticket);
    else if (op->kind == SS_OP_WAIT)
        ss_clock_stream_waits(q->clock, stream, ticket.queued, q->events.at[op->event].seconds);
    else if (op->kind == SS_OP_RECORD)
        set_point(q, ss_queue_event(q, op->event),
                  (ss_point){.seconds = ss_clock_ready(q->clock, stream, ticket.queued)});
    else
        ss_clock_run(q->clock, op, ticket);
}

/* NCCL runs a communicator's groups one after another, whatever streams they are on. */
static ss_queued *close_group(ss_queue *q)
{
    ss_queued *first = q->open_group.head;
    first->closed = ss_host_time(q->clock);
    first->reaches = new_fence(q, first->op->stream);
    for (ss_queued *call = first; call; call = call->next)
        set_point(q, &call->after, q->endpoints.at[call->op->call.comm].last_group);
    for (ss_queued *call = first; call; call = call->next)
        set_point(q, &q->endpoints.at[call->op->call.comm].last_group,
                  (ss_point){.fence = first->reaches});
    enqueue(q, first->op->stream, q->open_group);
    q->open_group = (ss_queued_list){0};
    memset(q->group_bytes, 0, sizeof q->group_bytes);
    return first;
}

ss_queued *ss_queue_call(ss_queue *q, const ss_op *op)
{
    bool is_p2p = ss_is_p2p(op->call.type);
    double *bytes = &q->group_bytes[is_p2p + (op->call.type == SS_RECV)];
    double opened = ss_host_time(q->clock);
    ss_queued *call = new_item(q, op, ss_clock_launch_call(q->clock, op, *bytes));
    *bytes += ss_call_bytes(op);
    ss_endpoint *endpoint = ss_queue_endpoint(q, op->call.comm);
    uint64_t *count = is_p2p ? &endpoint->p2p_calls : &endpoint->collectives;
    call->seq = *count + 1;
    *count += ss_numbers_taken(op);
    append(&q->open_group, (ss_queued_list){call, call});
    call->first = q->open_group.head;
    call->first->unended++;
    call->opened = opened;
    return op->call.grouped ? NULL : close_group(q);
}

static void pop(ss_queue *q, ss_queued_list *list)
{
    ss_queued *item = list->head;
    list->head = item->next;
    drop_fence(q, item->after.fence);
    drop_fence(q, item->reaches);
    item->next = q->spare_items;
    q->spare_items = item;
    q->count--;
}

static void reach(ss_queue *q, ss_fence *fence, double queued)
{
    fence->is_reached = true;
    fence->seconds = ss_clock_ready(q->clock, fence->stream, queued);
}

static bool try_start(ss_queue *q, ss_queued *first)
{
    uint16_t stream = first->op->stream;
    for (ss_queued *call = first; call; call = ss_next_in_group(call))
        if (!ss_point_is_reached(q, &call->after))
            return false;
    first->arrival = ss_clock_ready(q->clock, stream, first->opened);
    for (ss_queued *call = first; call; call = ss_next_in_group(call)) {
        ss_clock_stream_waits(q->clock, stream, first->opened, call->after.seconds);
        q->endpoints.at[call->op->call.comm].group = first;
    }
    ss_clock_stream_waits(q->clock, stream, first->closed, 0);
    first->entered = ss_clock_ready(q->clock, stream, first->closed);
    first->has_started = true;
    return true;
}

static void end_group(ss_queue *q, ss_queued_list *list)
{
    reach(q, list->head->reaches, list->head->closed);
    for (bool more = true; more; pop(q, list)) {
        more = list->head->op->call.grouped;
        q->endpoints.at[list->head->op->call.comm].group = NULL;
    }
}

/* False if the item at the head has to wait. */
static bool run_head(ss_queue *q, uint16_t stream)
{
    ss_queued_list *list = &q->streams.at[stream];
    ss_queued *item = list->head;
    if (item->op->kind == SS_OP_CALL) {
        if (item->unended)
            return false;
        end_group(q, list);
        return true;
    }
    if (!ss_point_is_reached(q, &item->after))
        return false;
    if (item->op->kind == SS_OP_WAIT)
        ss_clock_stream_waits(q->clock, stream, item->ticket.queued, item->after.seconds);
    else if (item->op->kind == SS_OP_RECORD)
        reach(q, item->reaches, item->ticket.queued);
    else
        ss_clock_run(q->clock, item->op, item->ticket);
    pop(q, list);
    return true;
}

static void run_streams(ss_queue *q)
{
    for (bool moved = true; moved;) {
        size_t kept = 0;
        moved = false;
        SS_EACH (stream, q->blocked) {
            while (q->streams.at[*stream].head && run_head(q, *stream))
                moved = true;
            if (q->streams.at[*stream].head)
                q->blocked.at[kept++] = *stream;
        }
        q->blocked.count = kept;
    }
}

ss_queued *ss_queue_advance(ss_queue *q)
{
    run_streams(q);
    SS_EACH (stream, q->blocked) {
        ss_queued *head = q->streams.at[*stream].head;
        if (head->op->kind == SS_OP_CALL && !head->has_started && try_start(q, head))
            return head;
    }
    return NULL;
}

static const ss_fence *awaited_fence(const ss_queued *item)
{
    for (; item; item = item->op->kind == SS_OP_CALL ? ss_next_in_group(item) : NULL)
        if (item->after.fence && !item->after.fence->is_reached)
            return item->after.fence;
    return NULL;
}

/* Each fence is older than the work that waits for it, so this ends. */
const ss_queued *ss_queue_blocker(const ss_queue *q, uint16_t stream)
{
    const ss_queued *head = q->streams.at[stream].head;
    for (const ss_fence *fence = NULL; (fence = awaited_fence(head));)
        head = q->streams.at[fence->stream].head;
    return head;
}

static void describe_point(ss_queue *q, ss_point *point, ss_loop_state *state)
{
    ss_state_exact(state, ss_point_is_reached(q, point));
    if (point->fence)
        ss_state_stamp(state, point->fence->number);
    else
        ss_state_time(state, &point->seconds);
}

static void describe_item(ss_queue *q, ss_queued *item, ss_loop_state *state)
{
    ss_state_exact(state, (uintptr_t)item->op);
    ss_state_exact(state, 2U * item->has_ended + item->has_started);
    ss_state_stamp(state, item->reaches ? item->reaches->number : 0);
    ss_state_counter(state, &item->seq);
    describe_point(q, &item->after, state);
    double *times[] = {&item->ticket.queued, &item->ticket.seconds, &item->opened,
                       &item->closed,        &item->arrival,        &item->entered};
    for (size_t i = 0; i < SS_COUNT(times); i++)
        ss_state_time(state, times[i]);
}

void ss_queue_describe(ss_queue *q, ss_loop_state *state)
{
    SS_EACH (stream, q->blocked)
        for (ss_queued *item = q->streams.at[*stream].head; item; item = item->next)
            describe_item(q, item, state);
    SS_EACH (event, q->events)
        describe_point(q, event, state);
    SS_EACH (endpoint, q->endpoints) {
        ss_state_counter(state, &endpoint->collectives);
        ss_state_counter(state, &endpoint->p2p_calls);
        describe_point(q, &endpoint->last_group, state);
    }
}
