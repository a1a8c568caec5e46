#include "backend/work_queue.h"

#include <inttypes.h>

#include "backend/watch.h"

ss_status ss_stamp(ss_backend *backend, cudaEvent_t *event, uint8_t stream, ss_error *err)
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
    SS_TRY(ss_ledger_retire(backend, err));
    *holds_out = backend->ledger.begun - backend->ledger.retired < SS_LEDGER_ENTRIES;
    return SS_OK;
}

ss_status ss_ledger_begin(ss_backend *backend, const ss_op *op, uint64_t seq, uint64_t bytes,
                          ss_error *err)
{
    ss_ledger *ledger = &backend->ledger;
    SS_TRY(ss_ledger_end(backend, err));
    if (ledger->begun - ledger->retired == SS_LEDGER_ENTRIES)
        SS_TRY(ss_await(backend, has_room, NULL, err));
    ss_timed_work *entry = &ledger->ring[ledger->begun % SS_LEDGER_ENTRIES];
    entry->op = op;
    entry->seq = seq;
    entry->bytes = bytes;
    SS_TRY(ss_stamp(backend, &entry->begin, op->stream, err));
    count_one(backend, &ledger->begun);
    return SS_OK;
}

ss_status ss_ledger_end(ss_backend *backend, ss_error *err)
{
    ss_ledger *ledger = &backend->ledger;
    if (ledger->ended == ledger->begun)
        return SS_OK;
    ss_timed_work *entry = &ledger->ring[ledger->ended % SS_LEDGER_ENTRIES];
    SS_TRY(ss_stamp(backend, &entry->end, entry->op->stream, err));
    count_one(backend, &ledger->ended);
    return SS_OK;
}

static ss_status take_times(ss_backend *backend, const ss_timed_work *entry, ss_error *err)
{
    const ss_op *op = entry->op;
    double seconds = 0;
    SS_TRY(ss_seconds_between(entry->begin, entry->end, &seconds, err));
    if (op->kind == SS_OP_COLLECTIVE)
        SS_PUSH(backend->setup.arena, backend->ledger.calls[op->call.group],
                (ss_timed_call){op->call.type, entry->bytes, seconds});
    const ss_span_sink *sink = &backend->setup.spans;
    if (!sink->add)
        return SS_OK;
    ss_span span = {.rank = ss_here()->rank, .op = op, .seq = entry->seq};
    SS_TRY(ss_seconds_between(backend->ledger.origin, entry->begin, &span.start, err));
    span.end = span.start + seconds;
    sink->add(sink->context, &span);
    return SS_OK;
}

ss_status ss_ledger_retire(ss_backend *backend, ss_error *err)
{
    ss_ledger *ledger = &backend->ledger;
    while (ledger->retired < ledger->ended) {
        const ss_timed_work *entry = &ledger->ring[ledger->retired % SS_LEDGER_ENTRIES];
        bool done = false;
        SS_TRY(ss_cuda_ready("cudaEventQuery", cudaEventQuery(entry->end), &done, err));
        if (!done)
            break;
        SS_TRY(take_times(backend, entry, err));
        count_one(backend, &ledger->retired);
        ss_watch_renew(backend);
    }
    return SS_OK;
}

ss_status ss_ledger_mark_step(ss_backend *backend, ss_op_kind kind, ss_error *err)
{
    ss_ledger *ledger = &backend->ledger;
    if (kind == SS_OP_BEGIN_STEP)
        return ss_stamp(backend, &ledger->step_begin, SS_STREAM_COMPUTE, err);
    cudaEvent_t spare = ledger->last_step_begin;
    ledger->last_step_begin = ledger->step_begin;
    ledger->step_begin = spare;
    return ss_stamp(backend, &ledger->last_step_end, SS_STREAM_COMPUTE, err);
}

/* Later work can only wait for earlier work, so the oldest is the cause. */
static const ss_timed_work *oldest_unfinished_collective(const ss_ledger *ledger)
{
    for (uint64_t i = ledger->retired; i < ledger->begun; i++) {
        const ss_timed_work *entry = &ledger->ring[i % SS_LEDGER_ENTRIES];
        if (entry->op->kind == SS_OP_COLLECTIVE &&
            (i == ledger->ended || cudaEventQuery(entry->end) != cudaSuccess))
            return entry;
    }
    return NULL;
}

void ss_ledger_word_stall(const ss_backend *backend, ss_error *stall_out)
{
    const ss_site *here = ss_here();
    const ss_timed_work *entry = oldest_unfinished_collective(&backend->ledger);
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
            ss_collective_name(op->call.type), entry->seq, ss_group_name(op->call.group),
            ss_dtype_name(op->dtype), op->call.numel_in, op->call.numel_out, op->action,
            ss_phase_name(op->phase));
}

void ss_event_destroy(cudaEvent_t event)
{
    if (event)
        cudaEventDestroy(event);
}

void ss_ledger_close(ss_backend *backend)
{
    ss_ledger *ledger = &backend->ledger;
    for (size_t i = 0; i < SS_LEDGER_ENTRIES; i++) {
        ss_event_destroy(ledger->ring[i].begin);
        ss_event_destroy(ledger->ring[i].end);
    }
    ss_event_destroy(ledger->origin);
    ss_event_destroy(ledger->step_begin);
    ss_event_destroy(ledger->last_step_begin);
    ss_event_destroy(ledger->last_step_end);
}
