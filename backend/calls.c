/* NCCL launches one kernel for each communicator of a group. On one stream those would run in turn,
 * where a plan's group starts all its calls together. So each communicator but the first gets a
 * side stream, as each has a stream of its own in PyTorch. */
#include "backend/calls.h"

#include "backend/comms.h"
#include "backend/lower.h"
#include "backend/watchdog.h"
#include "backend/work_queue.h"

ss_status ss_calls_launch(ss_backend *backend, const ss_nccl_call *calls, size_t count,
                          ss_error *err)
{
    SS_TRY(ss_comms_enqueue(backend, calls, count, err));
    return ss_await_comms(backend, err);
}

static ss_status add_side_stream(ss_backend *backend, ss_error *err)
{
    int lowest = 0;
    int highest = 0;
    cudaStream_t stream = NULL;
    SS_TRY(SS_CUDA(cudaDeviceGetStreamPriorityRange, &lowest, &highest));
    SS_TRY(SS_CUDA(cudaStreamCreateWithPriority, &stream, cudaStreamNonBlocking, highest));
    SS_PUSH(backend->setup.arena, backend->group.sides, (ss_side_stream){stream});
    cudaEvent_t *event = &backend->group.sides.at[backend->group.sides.count - 1].event;
    return SS_CUDA(cudaEventCreateWithFlags, event, cudaEventDisableTiming);
}

static ss_status order_streams(cudaStream_t first, cudaEvent_t event, cudaStream_t then,
                               ss_error *err)
{
    SS_TRY(SS_CUDA(cudaEventRecord, event, first));
    return SS_CUDA(cudaStreamWaitEvent, then, event, cudaEventWaitDefault);
}

/* Give the call a side stream, among the `*used` first or after them. */
static ss_status take_side_stream(ss_backend *backend, ss_nccl_call *call, size_t *used,
                                  ss_error *err)
{
    ss_nccl_group *group = &backend->group;
    size_t i = 0;
    while (i < *used && group->sides.at[i].comm != call->comm)
        i++;
    if (i == group->sides.count)
        SS_TRY(add_side_stream(backend, err));
    ss_side_stream *side = &group->sides.at[i];
    if (i == *used) {
        side->comm = call->comm;
        ++*used;
        SS_TRY(order_streams(call->stream, side->event, side->stream, err));
    }
    call->stream = side->stream;
    return SS_OK;
}

static ss_status launch_group(ss_backend *backend, cudaStream_t stream, ss_error *err)
{
    ss_nccl_group *group = &backend->group;
    size_t sides = 0;
    SS_EACH (call, group->calls) {
        call->stream = stream;
        if (call->comm != group->calls.at[0].comm)
            SS_TRY(take_side_stream(backend, call, &sides, err));
    }
    SS_TRY(ss_calls_launch(backend, group->calls.at, group->calls.count, err));
    for (size_t i = 0; i < sides; i++)
        SS_TRY(order_streams(group->sides.at[i].stream, group->sides.at[i].event, stream, err));
    return SS_OK;
}

void ss_calls_start_group(ss_backend *backend)
{
    backend->group.is_open = true;
    backend->group.ops.count = backend->group.calls.count = 0;
}

ss_status ss_calls_end_group(ss_backend *backend, ss_error *err)
{
    ss_nccl_group *group = &backend->group;
    group->is_open = false;
    if (group->ops.count == 0)
        return SS_OK;
    uint16_t stream = group->ops.at[0].op->stream;
    SS_TRY(ss_await_room(backend, stream, err));
    SS_TRY(ss_work_queue_begin(backend, group->ops.at, group->ops.count, err));
    SS_TRY(launch_group(backend, backend->streams[stream], err));
    return ss_work_queue_end(backend, err);
}

ss_status ss_calls_add(ss_backend *backend, const ss_transfer *transfer, ss_error *err)
{
    bool is_alone = !backend->group.is_open;
    if (is_alone)
        ss_calls_start_group(backend);
    ss_queued_op queued = {transfer->members[0].op, transfer->seq, ss_lower(backend, transfer)};
    SS_PUSH(backend->setup.arena, backend->group.ops, queued);
    return is_alone ? ss_calls_end_group(backend, err) : SS_OK;
}

void ss_calls_close(ss_backend *backend)
{
    SS_EACH (side, backend->group.sides) {
        ss_event_destroy(side->event);
        cudaStreamDestroy(side->stream);
    }
}
