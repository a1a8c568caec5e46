#include "backend/watch.h"

#include <sched.h>
#include <time.h>

#include "backend/comms.h"
#include "backend/work_queue.h"

#define RESCUE_AFTER_SECONDS 2.0 /* past the deadline: a call that polls has returned by then */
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
    ss_watch *watch = &backend->watch;
    pthread_mutex_lock(&backend->lock);
    if (!watch->expired) {
        ss_work_queue_word_stall(backend, &watch->stall);
        watch->expired = true;
    }
    *err = watch->stall;
    pthread_mutex_unlock(&backend->lock);
    return SS_ETIMEOUT;
}

static void *rescue(void *context)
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
    ss_watch *watch = &backend->watch;
    pthread_mutex_lock(&watch->mutex);
    while (!watch->stopping) {
        double deadline = watch->deadline;
        double late = deadline > 0 ? now() - deadline : 0;
        if (late > PANIC_AFTER_SECONDS && watch->expired)
            ss_panic("%s, and aborting NCCL did not free it", watch->stall.message);
        if (late > PANIC_AFTER_SECONDS)
            ss_panic("rank %u on %s is stuck inside the GPU's driver or NCCL", ss_here()->rank,
                     ss_here()->health.host);
        if (late > RESCUE_AFTER_SECONDS && !watch->has_rescuer)
            watch->has_rescuer = pthread_create(&watch->rescuer, NULL, rescue, backend) == 0;
        struct timespec until;
        clock_gettime(CLOCK_MONOTONIC, &until);
        until.tv_sec++;
        pthread_cond_clockwait(&watch->stopped, &watch->mutex, CLOCK_MONOTONIC, &until);
    }
    pthread_mutex_unlock(&watch->mutex);
    return NULL;
}

ss_status ss_watch_start(ss_backend *backend, ss_error *err)
{
    ss_watch *watch = &backend->watch;
    pthread_mutex_init(&watch->mutex, NULL);
    pthread_cond_init(&watch->stopped, NULL);
    int error = pthread_create(&watch->thread, NULL, keep_watch, backend);
    if (error != 0)
        return ss_fail(err, SS_ESYSTEM, "cannot start a thread: %s", strerror(error));
    watch->has_thread = true;
    return SS_OK;
}

void ss_watch_stop(ss_backend *backend)
{
    ss_watch *watch = &backend->watch;
    if (!watch->has_thread)
        return;
    pthread_mutex_lock(&watch->mutex);
    watch->stopping = true;
    pthread_cond_signal(&watch->stopped);
    pthread_mutex_unlock(&watch->mutex);
    pthread_join(watch->thread, NULL);
    if (watch->has_rescuer)
        pthread_join(watch->rescuer, NULL);
}

void ss_watch_renew(ss_backend *backend)
{
    backend->watch.deadline = now() + backend->watch.patience;
}

ss_status ss_watch_leave(ss_backend *backend, ss_status status, ss_error *err)
{
    backend->watch.deadline = 0;
    return backend->watch.expired ? expire(backend, err) : status;
}

void ss_watch_forgive(ss_backend *backend)
{
    backend->watch.expired = false;
}

/* One round with the peers: afterwards `*holds` says whether it holds on all. */
static ss_status share_poll(ss_backend *backend, bool failed, bool *holds, ss_error *err)
{
    uint64_t votes[] = {failed, !*holds};
    backend->setup.peers->max(votes, SS_COUNT(votes));
    *holds = !votes[1];
    backend->watch.peer_failed = votes[0] && !failed;
    return backend->watch.peer_failed ? ss_fail(err, SS_ESYSTEM, "another rank failed") : SS_OK;
}

ss_status ss_lockstep_meet(ss_backend *backend, ss_error *err)
{
    bool holds = true;
    return share_poll(backend, false, &holds, err);
}

ss_status ss_lockstep_end(ss_backend *backend, ss_status status, ss_error *err)
{
    bool holds = true;
    if (backend->watch.peer_failed)
        status = SS_OK;
    else
        share_poll(backend, status != SS_OK, &holds, err);
    backend->watch.in_lockstep = false;
    return ss_peers_agree(backend->setup.peers, status, err);
}

static void rest(uint64_t polls)
{
    if (polls < SPINS)
        sched_yield();
    else
        nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
}

ss_status ss_await(ss_backend *backend, ss_condition *condition, void *context, ss_error *err)
{
    for (uint64_t polls = 0; !backend->watch.expired; polls++) {
        bool holds = false;
        SS_TRY(condition(backend, context, &holds, err));
        if (backend->watch.in_lockstep)
            SS_TRY(share_poll(backend, false, &holds, err));
        if (holds) {
            ss_watch_renew(backend);
            return SS_OK;
        }
        SS_TRY(ss_comms_check(backend, err));
        SS_TRY(ss_work_queue_retire(backend, err));
        if (now() > backend->watch.deadline)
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
    return ss_await(backend, event_is_done, event, err);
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
    return ss_await(backend, streams_are_idle, NULL, err);
}
