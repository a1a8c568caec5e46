#include "launch/vgpu/core/events.h"

#include <stdlib.h>

#include "launch/vgpu/core/client.h"
#include "launch/vgpu/core/event_numbers.h"
#include "launch/vgpu/core/graphs.h"
#include "launch/vgpu/core/work.h"

struct CUevent_st {
    unsigned flags;
    uint32_t number;
    uint64_t recorded; /* times */
    uint64_t finished; /* the last of them that the host has seen done */
    uint64_t capture;  /* the id of the capture that it was last recorded in, or 0 */
};

int ss_cuda_event_create(cudaEvent_t *event_out, unsigned flags)
{
    ss_device *device;

    if (!event_out)
        return cudaErrorInvalidValue;
    SS_CHECK(ss_current_device(&device));
    *event_out = SS_HEAP_NEW(struct CUevent_st);
    (*event_out)->flags = flags;
    return cudaSuccess;
}

static int check(cudaEvent_t event)
{
    return event ? ss_cuda_init() : cudaErrorInvalidResourceHandle;
}

int ss_cuda_event_destroy(cudaEvent_t event)
{
    SS_CHECK(check(event));
    SS_LOCKED;
    if (event->recorded)
        ss_event_number_return(event->number);
    free(event);
    return cudaSuccess;
}

int ss_cuda_event_record(cudaEvent_t event, cudaStream_t stream)
{
    SS_CHECK(check(event));
    SS_CHECK(ss_stream_resolve(&stream, NULL));
    SS_LOCKED;
    event->capture = stream->capture ? stream->capture->id : 0;
    if (stream->capture)
        return cudaSuccess;
    if (!event->recorded++)
        event->number = ss_event_number_take();
    ss_work_submit(stream, (ss_record){.kind = SS_RECORD_EVENT, .event = event->number});
    return cudaSuccess;
}

int ss_cuda_event_wait(cudaStream_t stream, cudaEvent_t event)
{
    SS_CHECK(check(event));
    SS_CHECK(ss_stream_resolve(&stream, NULL));
    SS_LOCKED;
    if (event->capture)
        ss_graph_join(event->capture, stream);
    else if (event->recorded && !stream->capture)
        ss_work_submit(stream, (ss_record){.kind = SS_RECORD_WAIT, .event = event->number});
    return cudaSuccess;
}

static int await(cudaEvent_t event, bool blocks)
{
    SS_CHECK(check(event));
    if (ss_thread_only_watches())
        return cudaSuccess;
    SS_LOCKED;
    uint64_t recorded = event->recorded;
    if (event->capture)
        return cudaErrorCapturedEvent;
    if (recorded == event->finished)
        return cudaSuccess;
    if (blocks)
        ss_send_request((ss_record){.kind = SS_RECORD_SYNC_EVENT, .event = event->number});
    else if (!ss_event_number_poll(event->number))
        return cudaErrorNotReady;
    event->finished = recorded;
    return cudaSuccess;
}

int ss_cuda_event_query(cudaEvent_t event)
{
    return await(event, false);
}

int ss_cuda_event_synchronize(cudaEvent_t event)
{
    return await(event, true);
}

static int time_of(cudaEvent_t event, int64_t *nanoseconds)
{
    SS_CHECK(check(event));
    SS_LOCKED;
    if (!event->recorded || event->flags & cudaEventDisableTiming)
        return cudaErrorInvalidResourceHandle;
    SS_CHECK(ss_cuda_event_query(event));
    ss_record request = {.kind = SS_RECORD_EVENT_TIME, .event = event->number};
    *nanoseconds = ss_thread_only_watches() ? 0 : (int64_t)ss_send_request(request).value;
    return cudaSuccess;
}

int ss_cuda_event_elapsed(float *milliseconds, cudaEvent_t start, cudaEvent_t end)
{
    /* Recording takes time too, and benchmarks divide by the result. */
    const int64_t least_ns = 1000;
    int64_t from, to;

    if (!milliseconds)
        return cudaErrorInvalidValue;
    SS_CHECK(time_of(start, &from));
    SS_CHECK(time_of(end, &to));
    *milliseconds = (float)((double)(to == from && start != end ? least_ns : to - from) / 1e6);
    return cudaSuccess;
}
