#include "backend/comms.h"

#include "backend/watch.h"

/* After a split, a thread of NCCL's own stores the new handle. */
static ncclComm_t handle_of(ss_backend *backend, uint32_t comm)
{
    return __atomic_load_n(&backend->comms[comm].handle, __ATOMIC_ACQUIRE);
}

static ss_status poll_comm(ss_backend *backend, uint32_t comm, bool *ready_out, ss_error *err)
{
    ncclResult_t state = ncclInProgress;
    pthread_mutex_lock(&backend->lock);
    ncclComm_t handle = handle_of(backend, comm);
    ss_status status = handle ? SS_NCCL(ncclCommGetAsyncError, handle, &state) : SS_OK;
    pthread_mutex_unlock(&backend->lock);
    SS_TRY(status);
    *ready_out = state == ncclSuccess;
    return ss_nccl_status("NCCL's work in the background", state, err);
}

static ss_status is_ready(ss_backend *backend, void *comm, bool *holds_out, ss_error *err)
{
    return poll_comm(backend, *(uint32_t *)comm, holds_out, err);
}

static ss_status await_ready(ss_backend *backend, uint32_t comm, ss_error *err)
{
    return ss_await(backend, is_ready, &comm, err);
}

ss_status ss_comms_check(ss_backend *backend, ss_error *err)
{
    bool ready = false;
    for (uint32_t comm = 0; comm < backend->comm_count; comm++)
        SS_TRY(poll_comm(backend, comm, &ready, err));
    return SS_OK;
}

static ncclConfig_t nonblocking(void)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    return config;
}

ss_status ss_comms_open_world(ss_backend *backend, ss_error *err)
{
    const ss_peers *peers = backend->setup.peers;
    ncclUniqueId id = {{0}};
    if (peers->index == 0)
        SS_TRY(SS_NCCL(ncclGetUniqueId, &id));
    SS_TRY(ss_lockstep_meet(backend, err));
    peers->broadcast(&id, sizeof id, 0);

    ncclConfig_t config = nonblocking();
    pthread_mutex_lock(&backend->lock);
    ss_status status = SS_NCCL(ncclCommInitRankConfig, &backend->comms[backend->world_comm].handle,
                               (int)peers->count, id, (int)peers->index, &config);
    pthread_mutex_unlock(&backend->lock);
    SS_TRY(status);
    return await_ready(backend, backend->world_comm, err);
}

ss_status ss_comms_split(ss_backend *backend, uint32_t comm, int colour, int key, ss_error *err)
{
    ncclConfig_t config = nonblocking();
    pthread_mutex_lock(&backend->lock);
    ss_status status = SS_NCCL(ncclCommSplit, backend->comms[backend->world_comm].handle, colour,
                               key, &backend->comms[comm].handle, &config);
    pthread_mutex_unlock(&backend->lock);
    SS_TRY(status);
    /* The child's handle is sure to be there only once the parent is ready. */
    SS_TRY(await_ready(backend, backend->world_comm, err));
    return await_ready(backend, colour == NCCL_SPLIT_NOCOLOR ? backend->world_comm : comm, err);
}

static ncclDataType_t nccl_type(ss_dtype dtype)
{
    static const ncclDataType_t types[SS_DTYPE_COUNT] = {
        [SS_FP32] = ncclFloat32, [SS_BF16] = ncclBfloat16, [SS_FP16] = ncclFloat16,
        [SS_INT32] = ncclInt32,  [SS_INT64] = ncclUint64,  [SS_BOOL] = ncclUint8,
        [SS_UINT8] = ncclUint8,
    };
    return types[dtype];
}

static ss_status enqueue_even(const ss_nccl_call *call, ncclComm_t handle, cudaStream_t stream,
                              ss_error *err)
{
    ncclDataType_t type = nccl_type(call->dtype);
    size_t part = call->count / call->ranks;
    const void *in = call->input;
    void *out = call->output;
    switch (call->type) {
    case SS_ALL_GATHER:
        return SS_NCCL(ncclAllGather, in, out, part, type, handle, stream);
    case SS_REDUCE_SCATTER:
        return SS_NCCL(ncclReduceScatter, in, out, part, type, ncclSum, handle, stream);
    case SS_BROADCAST:
        return SS_NCCL(ncclBroadcast, in ? in : out, out, call->count, type, (int)call->root,
                       handle, stream);
    default:
        return SS_NCCL(ncclAllReduce, in, out, call->count, type, ncclSum, handle, stream);
    }
}

static ss_status enqueue_part(const ss_nccl_call *call, uint32_t owner, ncclComm_t handle,
                              cudaStream_t stream, ss_error *err)
{
    size_t count = call->offsets[owner + 1] - call->offsets[owner];
    if (count == 0)
        return SS_OK;
    char *part = (char *)call->output + call->offsets[owner] * ss_dtype_bytes(call->dtype);
    return SS_NCCL(ncclBroadcast, owner == call->index ? call->input : part, part, count,
                   nccl_type(call->dtype), (int)owner, handle, stream);
}

/* NCCL gathers no unequal parts. As in PyTorch, each is broadcast, all in one group. */
static ss_status enqueue_uneven(const ss_nccl_call *call, ncclComm_t handle, cudaStream_t stream,
                                ss_error *err)
{
    SS_INVARIANT(call->type == SS_ALL_GATHER); /* with the whole payload, scatters are padded */
    SS_TRY(ss_nccl_status("ncclGroupStart", ncclGroupStart(), err));
    ss_status status = SS_OK;
    for (uint32_t owner = 0; owner < call->ranks && status == SS_OK; owner++)
        status = enqueue_part(call, owner, handle, stream, err);
    ncclResult_t ended = ncclGroupEnd();
    SS_TRY(status);
    return ss_nccl_status("ncclGroupEnd", ended, err);
}

ss_status ss_comms_call(ss_backend *backend, const ss_nccl_call *call, ss_error *err)
{
    cudaStream_t stream = backend->streams[call->stream];
    pthread_mutex_lock(&backend->lock);
    ncclComm_t handle = handle_of(backend, call->comm);
    ss_status status = SS_OK; /* without a handle the deadline has passed, as the wait will say */
    if (handle)
        status = (call->offsets ? enqueue_uneven : enqueue_even)(call, handle, stream, err);
    pthread_mutex_unlock(&backend->lock);
    SS_TRY(status);
    return await_ready(backend, call->comm, err);
}

ss_status ss_comms_finish(ss_backend *backend, uint32_t comm, ss_error *err)
{
    pthread_mutex_lock(&backend->lock);
    ncclComm_t handle = handle_of(backend, comm);
    ss_status status = handle ? SS_NCCL(ncclCommFinalize, handle) : SS_OK;
    pthread_mutex_unlock(&backend->lock);
    SS_TRY(status);
    if (!handle)
        return SS_OK;
    SS_TRY(await_ready(backend, comm, err));

    pthread_mutex_lock(&backend->lock);
    status = SS_NCCL(ncclCommDestroy, backend->comms[comm].handle);
    backend->comms[comm].handle = NULL;
    pthread_mutex_unlock(&backend->lock);
    return status;
}

/* In one group: an abort waits for the whole GPU, where another's kernel may be stuck. */
void ss_comms_abort(ss_backend *backend)
{
    pthread_mutex_lock(&backend->lock);
    ncclGroupStart();
    for (uint32_t comm = 0; comm < backend->comm_count; comm++) {
        ncclComm_t handle =
            __atomic_exchange_n(&backend->comms[comm].handle, NULL, __ATOMIC_ACQ_REL);
        if (handle)
            ncclCommAbort(handle);
    }
    ncclGroupEnd();
    pthread_mutex_unlock(&backend->lock);
}
