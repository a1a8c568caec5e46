#include "backend/work_queue.h"

#include <inttypes.h>

#include "backend/watch.h"

ss_status ss_stamp(ss_backend *backend, cudaEvent_t *event, uint16_t stream, ss_error *err)
{
    if (!*event)
        SS_TRY(SS_CUDA(cudaEventCreateWithFlags, event, cudaEventDefault));
    return SS_CUDA(cudaEventRecord, *event, backend->streams[stream]);
}

ss_status ss_seconds_between(cudaEvent_t begin, cudaEvent_t end, double *seconds_out, ss_error *err)
{
    float milliseconds = 0;
    SS_TRY(SS_CUDA(cudaEventElapsedTime, &milliseconds, begin, end));
    *seconds_out = milliseconds / 1e3;
    return SS_OK;
}

static void count_one(ss_backend *backend, uint64_t *counter)
{
    pthread_mutex_lock(&backend->lock);
    ++*counter;
    pthread_mutex_unlock(&backend->lock);
}

static ss_status has_room(ss_backend *backend, void *context, bool *holds_out, ss_error *err)
{
    (void)context;
    SS_TRY(ss_work_queue_retire(backend, err));
    *holds_out = backend->queue.begun - backend->queue.retired < SS_WORK_QUEUE_ENTRIES;
    return SS_OK;
}

ss_status ss_work_queue_begin(ss_backend *backend, const ss_op *op, uint64_t seq, uint64_t bytes,
                              ss_error *err)
{
    ss_work_queue *queue = &backend->queue;
    SS_TRY(ss_work_queue_end(backend, err));
    if (queue->begun - queue->retired == SS_WORK_QUEUE_ENTRIES)
        SS_TRY(ss_await(backend, has_room, NULL, err));
    ss_timed_work *entry = &queue->ring[queue->begun % SS_WORK_QUEUE_ENTRIES];
    entry->op = op;
    entry->seq = seq;
    entry->bytes = bytes;
    SS_TRY(ss_stamp(backend, &entry->begin, op->stream, err));
    count_one(backend, &queue->begun);
    return SS_OK;
}

ss_status ss_work_queue_end(ss_backend *backend, ss_error *err)
{
    ss_work_queue *queue = &backend->queue;
    if (queue->ended == queue->begun)
        return SS_OK;
    ss_timed_work *entry = &queue->ring[queue->ended % SS_WORK_QUEUE_ENTRIES];
    SS_TRY(ss_stamp(backend, &entry->end, entry->op->stream, err));
    count_one(backend, &queue->ended);
    return SS_OK;
}

static ss_status take_times(ss_backend *backend, const ss_timed_work *entry, ss_error *err)
{
    const ss_op *op = entry->op;
    double seconds = 0;
    SS_TRY(ss_seconds_between(entry->begin, entry->end, &seconds, err));
    if (op->kind == SS_OP_CALL)
        SS_PUSH(backend->setup.arena, backend->comms[op->call.comm].calls,
                (ss_timed_call){op->call.type, entry->bytes, seconds});
    const ss_span_sink *sink = &backend->setup.spans;
    if (!sink->add)
        return SS_OK;
    ss_span span = {.rank = ss_here()->rank, .op = op, .seq = entry->seq};
    SS_TRY(ss_seconds_between(backend->queue.origin, entry->begin, &span.start, err));
    span.end = span.start + seconds;
    sink->add(sink->context, &span);
    return SS_OK;
}

ss_status ss_work_queue_retire(ss_backend *backend, ss_error *err)
{
    ss_work_queue *queue = &backend->queue;
    while (queue->retired < queue->ended) {
        const ss_timed_work *entry = &queue->ring[queue->retired % SS_WORK_QUEUE_ENTRIES];
        bool done = false;
        SS_TRY(ss_cuda_ready("cudaEventQuery", cudaEventQuery(entry->end), &done, err));
        if (!done)
            break;
        SS_TRY(take_times(backend, entry, err));
        count_one(backend, &queue->retired);
        ss_watch_renew(backend);
    }
    return SS_OK;
}

ss_status ss_work_queue_mark_step(ss_backend *backend, ss_op_kind kind, ss_error *err)
{
    ss_work_queue *queue = &backend->queue;
    if (kind == SS_OP_BEGIN_STEP)
        return ss_stamp(backend, &queue->step_begin, SS_DEFAULT_STREAM, err);
    cudaEvent_t spare = queue->last_step_begin;
    queue->last_step_begin = queue->step_begin;
    queue->step_begin = spare;
    return ss_stamp(backend, &queue->last_step_end, SS_DEFAULT_STREAM, err);
}

/* Later work can only wait for earlier work, so the oldest is the cause. */
static const ss_timed_work *oldest_unfinished_collective(const ss_work_queue *queue)
{
    for (uint64_t i = queue->retired; i < queue->begun; i++) {
        const ss_timed_work *entry = &queue->ring[i % SS_WORK_QUEUE_ENTRIES];
        if (entry->op->kind == SS_OP_CALL &&
            (i == queue->ended || cudaEventQuery(entry->end) != cudaSuccess))
            return entry;
    }
    return NULL;
}

void ss_work_queue_word_stall(const ss_backend *backend, ss_error *stall_out)
{
    const ss_site *here = ss_here();
    const ss_timed_work *entry = oldest_unfinished_collective(&backend->queue);
    if (!entry) {
        ss_fail(stall_out, SS_ETIMEOUT, "rank %u on %s waited %g s %s", here->rank,
                here->health.host, backend->watch.patience,
                backend->watch.in_lockstep
                    ? "for NCCL to connect the ranks; NCCL_DEBUG=INFO shows how far it got"
                    : "for its GPU, with no collective under way");
        return;
    }
    const ss_op *op = entry->op;
    ss_fail(stall_out, SS_ETIMEOUT,
            "rank %u on %s waited %g s in %s, seq %" PRIu64 " of the %s group (%s, %" PRIu64
            " elements in, %" PRIu64 " out; action %u, %s)",
            here->rank, here->health.host, backend->watch.patience,
            ss_collective_name(op->call.type), entry->seq,
            ss_comm_of(backend->setup.plan, op)->name, ss_dtype_name(op->dtype), op->call.numel_in,
            op->call.numel_out, op->section,
            ss_phase_name(ss_origin_of(backend->setup.plan, op)->phase));
}

void ss_event_destroy(cudaEvent_t event)
{
    if (event)
        cudaEventDestroy(event);
}

void ss_work_queue_close(ss_backend *backend)
{
    ss_work_queue *queue = &backend->queue;
    for (size_t i = 0; i < SS_WORK_QUEUE_ENTRIES; i++) {
        ss_event_destroy(queue->ring[i].begin);
        ss_event_destroy(queue->ring[i].end);
    }
    ss_event_destroy(queue->origin);
    ss_event_destroy(queue->step_begin);
    ss_event_destroy(queue->last_step_begin);
    ss_event_destroy(queue->last_step_end);
}
