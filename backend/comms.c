#include "backend/comms.h"

#pragma GCC diagnostic error "-Wswitch-enum"

/* After a split, a thread of NCCL's own stores the new handle. */
static ncclComm_t handle_of(ss_backend *backend, uint32_t comm)
{
    return __atomic_load_n(&backend->comms[comm].handle, __ATOMIC_ACQUIRE);
}

static ss_status unlock(ss_backend *backend, ss_status status)
{
    pthread_mutex_unlock(&backend->lock);
    return status;
}

/* The world comes first: a split's handle is sure to be there only once its parent is ready. */
static ss_status poll_all(ss_backend *backend, bool *ready_out, ss_error *err)
{
    *ready_out = true;
    SS_EACH (comm, backend->created) {
        ncclComm_t handle = handle_of(backend, *comm);
        ncclResult_t state = ncclSuccess;
        if (handle)
            SS_TRY(SS_NCCL(ncclCommGetAsyncError, handle, &state));
        SS_TRY(ss_nccl_status("NCCL's work in the background", state, err));
        *ready_out = *ready_out && state == ncclSuccess;
    }
    return SS_OK;
}

ss_status ss_comms_poll(ss_backend *backend, bool *ready_out, ss_error *err)
{
    pthread_mutex_lock(&backend->lock);
    return unlock(backend, poll_all(backend, ready_out, err));
}

static ncclConfig_t nonblocking(void)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    return config;
}

ss_status ss_comms_init_world(ss_backend *backend, uint32_t comm, ncclUniqueId id, ss_error *err)
{
    const ss_peers *peers = backend->setup.peers;
    ncclConfig_t config = nonblocking();
    pthread_mutex_lock(&backend->lock);
    SS_PUSH(backend->setup.arena, backend->created, comm);
    return unlock(backend, SS_NCCL(ncclCommInitRankConfig, &backend->comms[comm].handle,
                                   (int)peers->count, id, (int)peers->index, &config));
}

ss_status ss_comms_split(ss_backend *backend, uint32_t comm, int color, int key, ss_error *err)
{
    ncclConfig_t config = nonblocking();
    pthread_mutex_lock(&backend->lock);
    SS_PUSH(backend->setup.arena, backend->created, comm);
    return unlock(backend, SS_NCCL(ncclCommSplit, handle_of(backend, backend->created.at[0]), color,
                                   key, &backend->comms[comm].handle, &config));
}

static ss_status enqueue_one(ss_backend *backend, const ss_nccl_call *c, ss_error *err)
{
    ncclComm_t comm = handle_of(backend, c->comm);
    if (!comm) /* it was aborted, as the next wait will say */
        return SS_OK;
    switch (c->function) {
    case SS_NCCL_ALL_GATHER:
        return SS_NCCL(ncclAllGather, c->input, c->output, c->count, c->type, comm, c->stream);
    case SS_NCCL_REDUCE_SCATTER:
        return SS_NCCL(ncclReduceScatter, c->input, c->output, c->count, c->type, c->reduction,
                       comm, c->stream);
    case SS_NCCL_ALL_REDUCE:
        return SS_NCCL(ncclAllReduce, c->input, c->output, c->count, c->type, c->reduction, comm,
                       c->stream);
    case SS_NCCL_BROADCAST:
        return SS_NCCL(ncclBroadcast, c->input, c->output, c->count, c->type, c->peer, comm,
                       c->stream);
    case SS_NCCL_REDUCE:
        return SS_NCCL(ncclReduce, c->input, c->output, c->count, c->type, c->reduction, c->peer,
                       comm, c->stream);
    case SS_NCCL_SEND:
        return SS_NCCL(ncclSend, c->input, c->count, c->type, c->peer, comm, c->stream);
    case SS_NCCL_RECV:
        return SS_NCCL(ncclRecv, c->output, c->count, c->type, c->peer, comm, c->stream);
    }
    ss_panic("NCCL has no function number %d", (int)c->function);
}

/* The group is ended whatever fails, or the abort that follows would be a part of it. */
static ss_status enqueue_group(ss_backend *backend, const ss_nccl_call *calls, size_t count,
                               ss_error *err)
{
    SS_TRY(ss_nccl_status("ncclGroupStart", ncclGroupStart(), err));
    ss_status status = SS_OK;
    for (size_t i = 0; i < count && status == SS_OK; i++)
        status = enqueue_one(backend, &calls[i], err);
    ncclResult_t ended = ncclGroupEnd();
    SS_TRY(status);
    return ss_nccl_status("ncclGroupEnd", ended, err);
}

ss_status ss_comms_enqueue(ss_backend *backend, const ss_nccl_call *calls, size_t count,
                           ss_error *err)
{
    if (count == 0)
        return SS_OK;
    pthread_mutex_lock(&backend->lock);
    return unlock(backend, count == 1 ? enqueue_one(backend, calls, err)
                                      : enqueue_group(backend, calls, count, err));
}

ss_status ss_comms_finalize(ss_backend *backend, uint32_t comm, ss_error *err)
{
    pthread_mutex_lock(&backend->lock);
    ncclComm_t handle = handle_of(backend, comm);
    return unlock(backend, handle ? SS_NCCL(ncclCommFinalize, handle) : SS_OK);
}

static ncclComm_t take_handle(ss_backend *backend, uint32_t comm)
{
    return __atomic_exchange_n(&backend->comms[comm].handle, NULL, __ATOMIC_ACQ_REL);
}

ss_status ss_comms_destroy(ss_backend *backend, uint32_t comm, ss_error *err)
{
    pthread_mutex_lock(&backend->lock);
    ncclComm_t handle = take_handle(backend, comm);
    return unlock(backend, handle ? SS_NCCL(ncclCommDestroy, handle) : SS_OK);
}

/* In one group: an abort waits for the whole GPU, where another's kernel may be stuck. */
void ss_comms_abort(ss_backend *backend)
{
    pthread_mutex_lock(&backend->lock);
    ncclGroupStart();
    SS_EACH (comm, backend->created) {
        ncclComm_t handle = take_handle(backend, *comm);
        if (handle)
            ncclCommAbort(handle);
    }
    ncclGroupEnd();
    pthread_mutex_unlock(&backend->lock);
}
