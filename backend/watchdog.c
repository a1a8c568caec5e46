#include "backend/watchdog.h"

#include <sched.h>
#include <string.h>
#include <time.h>

#include "backend/comms.h"
#include "backend/work_queue.h"

#define ABORT_AFTER_SECONDS 2.0 /* past the deadline: a call that polls has returned by then */
#define PANIC_AFTER_SECONDS 60.0
#define SPINS 1000 /* polls before the first nap */

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static ss_status expire(ss_backend *backend, ss_error *err)
{
    ss_watchdog *watchdog = &backend->watchdog;
    pthread_mutex_lock(&backend->lock);
    if (!watchdog->expired) {
        ss_work_queue_word_stall(backend, &watchdog->stall);
        watchdog->expired = true;
    }
    *err = watchdog->stall;
    pthread_mutex_unlock(&backend->lock);
    return SS_ETIMEOUT;
}

static void *abort_comms(void *context)
{
    ss_error stall;
    cudaSetDevice(ss_here()->device);
    expire(context, &stall);
    ss_comms_abort(context);
    return NULL;
}

/* It makes no CUDA call and takes no lock of the backend's, so nothing can hold it up. */
static void *keep_watch(void *context)
{
    ss_backend *backend = context;
    ss_watchdog *watchdog = &backend->watchdog;
    pthread_mutex_lock(&watchdog->mutex);
    while (!watchdog->stopping) {
        double deadline = watchdog->deadline;
        double late = deadline > 0 ? now() - deadline : 0;
        if (late > PANIC_AFTER_SECONDS && watchdog->expired)
            ss_panic("%s, and aborting NCCL did not free it", watchdog->stall.message);
        if (late > PANIC_AFTER_SECONDS)
            ss_panic("rank %u on %s is stuck inside the GPU's driver or NCCL", ss_here()->rank,
                     ss_here()->health.host);
        if (late > ABORT_AFTER_SECONDS && !watchdog->has_abort_thread)
            watchdog->has_abort_thread =
                pthread_create(&watchdog->abort_thread, NULL, abort_comms, backend) == 0;
        struct timespec until;
        clock_gettime(CLOCK_MONOTONIC, &until);
        until.tv_sec++;
        pthread_cond_clockwait(&watchdog->stopped, &watchdog->mutex, CLOCK_MONOTONIC, &until);
    }
    pthread_mutex_unlock(&watchdog->mutex);
    return NULL;
}

ss_status ss_watchdog_start(ss_backend *backend, ss_error *err)
{
    ss_watchdog *watchdog = &backend->watchdog;
    pthread_mutex_init(&watchdog->mutex, NULL);
    pthread_cond_init(&watchdog->stopped, NULL);
    int error = pthread_create(&watchdog->thread, NULL, keep_watch, backend);
    if (error != 0)
        return ss_fail(err, SS_ESYSTEM, "cannot start a thread: %s", strerror(error));
    watchdog->has_thread = true;
    return SS_OK;
}

void ss_watchdog_stop(ss_backend *backend)
{
    ss_watchdog *watchdog = &backend->watchdog;
    if (!watchdog->has_thread)
        return;
    pthread_mutex_lock(&watchdog->mutex);
    watchdog->stopping = true;
    pthread_cond_signal(&watchdog->stopped);
    pthread_mutex_unlock(&watchdog->mutex);
    pthread_join(watchdog->thread, NULL);
    if (watchdog->has_abort_thread)
        pthread_join(watchdog->abort_thread, NULL);
}

void ss_watchdog_renew(ss_backend *backend)
{
    backend->watchdog.deadline = now() + backend->watchdog.timeout_seconds;
}

ss_status ss_watchdog_leave(ss_backend *backend, ss_status status, ss_error *err)
{
    backend->watchdog.deadline = 0;
    return backend->watchdog.expired ? expire(backend, err) : status;
}

void ss_watchdog_rearm(ss_backend *backend)
{
    backend->watchdog.expired = false;
}

/* One round with the peers: afterwards `*holds` says whether it holds on all. */
static ss_status share_poll(ss_backend *backend, bool failed, bool *holds, ss_error *err)
{
    uint64_t votes[] = {failed, !*holds};
    backend->setup.peers->max(votes, SS_COUNT(votes));
    *holds = !votes[1];
    backend->watchdog.peer_failed = votes[0] && !failed;
    return backend->watchdog.peer_failed ? ss_fail(err, SS_ESYSTEM, "another rank failed") : SS_OK;
}

ss_status ss_lockstep_meet(ss_backend *backend, ss_error *err)
{
    bool holds = true;
    return share_poll(backend, false, &holds, err);
}

ss_status ss_lockstep_end(ss_backend *backend, ss_status status, ss_error *err)
{
    bool holds = true;
    if (backend->watchdog.peer_failed)
        status = SS_OK;
    else
        share_poll(backend, status != SS_OK, &holds, err);
    backend->watchdog.in_lockstep = false;
    return ss_peers_agree(backend->setup.peers, status, err);
}

static void rest(uint64_t polls)
{
    if (polls < SPINS)
        sched_yield();
    else
        nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
}

/* Any work that ends renews the deadline. */
static ss_status check_progress(ss_backend *backend, ss_error *err)
{
    bool ready = false;
    uint64_t retired = backend->queue.retired;
    SS_TRY(ss_comms_poll(backend, &ready, err));
    SS_TRY(ss_work_queue_retire(backend, err));
    if (backend->queue.retired > retired)
        ss_watchdog_renew(backend);
    return SS_OK;
}

typedef ss_status condition(ss_backend *backend, void *context, bool *holds_out, ss_error *err);

static ss_status await(ss_backend *backend, condition *test, void *context, ss_error *err)
{
    for (uint64_t polls = 0; !backend->watchdog.expired; polls++) {
        bool holds = false;
        SS_TRY(test(backend, context, &holds, err));
        if (backend->watchdog.in_lockstep)
            SS_TRY(share_poll(backend, false, &holds, err));
        if (holds) {
            ss_watchdog_renew(backend);
            return SS_OK;
        }
        SS_TRY(check_progress(backend, err));
        if (now() > backend->watchdog.deadline)
            break;
        rest(polls);
    }
    return expire(backend, err);
}

static ss_status event_is_done(ss_backend *backend, void *event, bool *holds_out, ss_error *err)
{
    (void)backend;
    return ss_cuda_ready("cudaEventQuery", cudaEventQuery(event), holds_out, err);
}

ss_status ss_await_event(ss_backend *backend, cudaEvent_t event, ss_error *err)
{
    return await(backend, event_is_done, event, err);
}

static ss_status streams_are_idle(ss_backend *backend, void *context, bool *holds_out,
                                  ss_error *err)
{
    (void)context;
    *holds_out = true;
    for (size_t i = 0; i < backend->setup.plan->streams.count && *holds_out && backend->streams[i];
         i++)
        SS_TRY(
            ss_cuda_ready("cudaStreamQuery", cudaStreamQuery(backend->streams[i]), holds_out, err));
    return SS_OK;
}

ss_status ss_await_streams(ss_backend *backend, ss_error *err)
{
    return await(backend, streams_are_idle, NULL, err);
}

static ss_status comms_are_ready(ss_backend *backend, void *context, bool *holds_out, ss_error *err)
{
    (void)context;
    return ss_comms_poll(backend, holds_out, err);
}

ss_status ss_await_comms(ss_backend *backend, ss_error *err)
{
    return await(backend, comms_are_ready, NULL, err);
}

static ss_status queue_has_room(ss_backend *backend, void *stream, bool *holds_out, ss_error *err)
{
    (void)err;
    *holds_out = ss_work_queue_has_room(backend, *(uint16_t *)stream);
    return SS_OK;
}

ss_status ss_await_room(ss_backend *backend, uint16_t stream, ss_error *err)
{
    return await(backend, queue_has_room, &stream, err);
}
