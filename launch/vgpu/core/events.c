#include "launch/vgpu/core/events.h"

#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

#include "launch/vgpu/core/client.h"
#include "launch/vgpu/core/event_numbers.h"
#include "launch/vgpu/core/graphs.h"
#include "launch/vgpu/core/work.h"

#define WATCHER_PATIENCE_SECONDS 4

struct CUevent_st {
    unsigned flags;
    uint32_t number;
    uint64_t recorded;  /* times */
    uint64_t finished;  /* the last of them that the host has seen done */
    time_t recorded_at; /* in real time */
    uint64_t capture;   /* the id of the capture that it was last recorded in, or 0 */
};

static time_t real_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec;
}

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
    event->recorded_at = real_seconds();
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

/* nccl2's watchdog frees the inputs of a call that it sees done, so it must learn no more than the
 * working threads have, which free them too; but it must not reach a timeout of its own. The older
 * watchdog and the data loader's thread free what nobody else would, and so are never refused. */
static bool watcher_sees_done(cudaEvent_t event)
{
    char name[16] = "";

    (void)prctl(PR_GET_NAME, name);
    if (strcmp(name, "pt_nccl_watchdg") == 0 || strcmp(name, "pt_data_pin") == 0)
        return true;
    SS_LOCKED;
    return event->finished == event->recorded ||
           real_seconds() - event->recorded_at > WATCHER_PATIENCE_SECONDS;
}

static int await(cudaEvent_t event, bool blocks)
{
    SS_CHECK(check(event));
    if (ss_thread_only_watches())
        return blocks || watcher_sees_done(event) ? cudaSuccess : cudaErrorNotReady;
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
    SS_CHECK(await(event, ss_thread_only_watches()));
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
