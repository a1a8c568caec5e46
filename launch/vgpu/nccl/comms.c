#include "launch/vgpu/nccl/comms.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "launch/vgpu/core/client.h"
#include "launch/vgpu/core/events.h"
#include "launch/vgpu/loader/guard.h"
#include "launch/vgpu/nccl/calls.h"

#define NO_COLOR (-1)

static uint32_t handle_count;
static char last_error[256];

int ss_nccl_fail(int status, const char *format, ...)
{
    va_list arguments;

    SS_LOCKED;
    va_start(arguments, format);
    (void)vsnprintf(last_error, sizeof last_error, format, arguments);
    va_end(arguments);
    return status;
}

int ss_nccl_cuda(int cuda_status)
{
    return cuda_status ? ss_nccl_fail(ncclUnhandledCudaError, "Cuda failure %d", cuda_status) : 0;
}

const char *ncclGetLastError(ncclComm_t comm)
{
    return last_error;
}

ncclUniqueId ss_nccl_unique_id(void)
{
    static atomic_uint made;
    uint32_t parts[2] = {++made, ss_this_node()->process};
    ncclUniqueId id = {{0}};

    memcpy(id.internal, parts, sizeof parts);
    return id;
}

/* Sends `record`, which is about the communicator that it returns. */
static ncclComm_t announce(ss_record record, ss_device *device, bool is_blocking)
{
    ncclComm_t comm = SS_HEAP_NEW(struct ncclComm);

    SS_LOCKED;
    *comm =
        (struct ncclComm){.device = device, .handle = handle_count++, .is_blocking = is_blocking};
    *(record.kind == SS_RECORD_COMM_JOIN ? &record.join.comm : &record.split.comm) = comm->handle;
    record.gpu = device->index;
    ss_send(record);
    ss_flush();
    return comm;
}

static int join(ncclComm_t *comm_out, ss_device *device, int size, const ncclUniqueId *id, int rank,
                bool is_blocking)
{
    ss_record record = {.kind = SS_RECORD_COMM_JOIN, .join = {.rank = rank, .size = size}};

    if (!comm_out || !id || rank < 0 || rank >= size)
        return ss_nccl_fail(ncclInvalidArgument, "Invalid rank requested : %d/%d", rank, size);
    memcpy(&record.join.unique_id, id->internal, sizeof record.join.unique_id);
    ss_guard_libraries();
    ss_nccl_before(NULL);
    *comm_out = announce(record, device, is_blocking);
    return ss_group_await(*comm_out);
}

int ss_comm_join(ncclComm_t *comm_out, int size, const ncclUniqueId *id, int rank,
                 const ncclConfig_t *config)
{
    ss_device *device;

    SS_CHECK(ss_nccl_cuda(ss_current_device(&device)));
    return join(comm_out, device, size, id, rank, !config || config->blocking != 0);
}

int ss_comm_join_all(ncclComm_t *comms, int count, const int *ordinals)
{
    ncclUniqueId id = ss_nccl_unique_id();
    int status = comms && count > 0 ? ncclSuccess : ncclInvalidArgument;

    ss_group_start();
    for (int rank = 0; rank < count && !status; rank++) {
        ss_device *device;
        status = ss_nccl_cuda(ss_device_at(ordinals ? ordinals[rank] : rank, &device));
        if (!status)
            status = ss_nccl_cuda(ss_activate(device));
        if (!status)
            status = join(&comms[rank], device, count, &id, rank, true);
    }
    if (status)
        ss_group_fail(status);
    return ss_group_end();
}

/* Without a config, the child has its parent's. */
int ss_comm_split(ncclComm_t parent, int color, int key, ncclComm_t *comm_out,
                  const ncclConfig_t *config)
{
    SS_CHECK(comm_out && color >= NO_COLOR ? ss_comm_ready(parent) : ncclInvalidArgument);
    ss_record record = {.kind = SS_RECORD_COMM_SPLIT,
                        .split = {.parent = parent->handle, .color = color, .key = key}};

    ss_nccl_before(NULL);
    ncclComm_t comm =
        announce(record, parent->device, config ? config->blocking != 0 : parent->is_blocking);
    *comm_out = color == NO_COLOR ? NULL : comm;
    comm->is_void = color == NO_COLOR;
    return ss_group_await(comm);
}

static void release(ncclComm_t comm)
{
    if (comm->last_call)
        ss_event_destroy(comm->last_call);
    free(comm->sends);
    free(comm->receives);
    free(comm->scalars.at);
    free(comm);
}

int ss_comm_ready(ncclComm_t comm)
{
    if (!comm)
        return ss_nccl_fail(ncclInvalidArgument, "comm argument is NULL");
    if (comm->is_ready)
        return ncclSuccess;
    ss_reply reply = ss_request((ss_record){.kind = SS_RECORD_COMM_READY, .comm = comm->handle});
    SS_LOCKED;
    if (comm->is_ready)
        return ncclSuccess;
    comm->number = reply.comm.number;
    comm->rank = reply.comm.rank;
    comm->size = reply.comm.size;
    comm->sends = ss_heap_alloc(comm->size * sizeof *comm->sends);
    comm->receives = ss_heap_alloc(comm->size * sizeof *comm->receives);
    comm->is_ready = true;
    return ncclSuccess;
}

int ss_comm_settle(ncclComm_t comm)
{
    int status = comm->is_blocking ? ss_comm_ready(comm) : ncclSuccess;

    if (comm->is_void)
        release(comm);
    return status;
}

int ss_comm_finalize(ncclComm_t comm)
{
    ss_nccl_before(NULL);
    SS_CHECK(ss_comm_ready(comm));
    return comm->last_call ? ss_nccl_cuda(ss_event_synchronize(comm->last_call)) : ncclSuccess;
}

int ss_comm_end(ncclComm_t comm, bool aborts)
{
    /* A forked child that runs PyTorch's destructors must not end its parent's. */
    SS_CHECK(ss_nccl_cuda(ss_init()));
    if (!aborts)
        SS_CHECK(ss_comm_finalize(comm));
    ss_send((ss_record){.kind = SS_RECORD_COMM_END, .end = {comm->handle, aborts}});
    ss_flush();
    release(comm);
    return ncclSuccess;
}

int ss_scaled_sum_create(int *reduction_out, const void *scalar, int dtype, int residence,
                         ncclComm_t comm)
{
    if (!reduction_out || !scalar || !comm || dtype < 0 || dtype >= ncclNumTypes)
        return ncclInvalidArgument;
    ss_scalar made = {.is_in_use = true, .dtype = dtype};
    if (residence == ncclScalarDevice)
        made.on_device = scalar;
    else
        memcpy(&made.bits, scalar, ss_wire_dtype_bytes(dtype));

    SS_LOCKED;
    size_t i = 0;
    while (i < comm->scalars.count && comm->scalars.at[i].is_in_use)
        i++;
    if (i == comm->scalars.count)
        SS_APPEND(comm->scalars, made);
    comm->scalars.at[i] = made;
    *reduction_out = ncclNumOps + (int)i;
    return ncclSuccess;
}

ss_scalar *ss_scaled_sum_find(int reduction, ncclComm_t comm)
{
    size_t i = (size_t)reduction - ncclNumOps;

    return i < comm->scalars.count && comm->scalars.at[i].is_in_use ? &comm->scalars.at[i] : NULL;
}

int ss_scaled_sum_destroy(int reduction, ncclComm_t comm)
{
    SS_LOCKED;
    ss_scalar *scalar = comm ? ss_scaled_sum_find(reduction, comm) : NULL;

    if (!scalar)
        return ss_nccl_fail(ncclInvalidArgument, "ncclRedOpDestroy : operator is unknown");
    scalar->is_in_use = false;
    return ncclSuccess;
}
