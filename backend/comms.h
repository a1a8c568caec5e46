/* NCCL's communicators and calls. They are nonblocking, so that a deadline holds in each. `comm` is
 * an index into the backend's. */
#ifndef SS_BACKEND_COMMS_H
#define SS_BACKEND_COMMS_H

#include "backend/state.h"

/* One rank's side of a collective, with sizes as in ss_transfer. */
typedef struct ss_nccl_call {
    ss_collective type; /* up to SS_BROADCAST */
    uint32_t comm, ranks, index;
    uint16_t stream;
    ss_dtype dtype;
    uint64_t count;
    const uint64_t *offsets;
    void *output;
    const void *input;
    uint32_t root;
} ss_nccl_call;

/* Collective, in lockstep. The ranks that give one colour form a group, in their own order. */
ss_status ss_comms_open_world(ss_backend *backend, ss_error *err);
ss_status ss_comms_split(ss_backend *backend, uint32_t comm, int colour, int key, ss_error *err);

/* On return the call is in its stream. */
ss_status ss_comms_call(ss_backend *backend, const ss_nccl_call *call, ss_error *err);

/* Whether any has met an error since. */
ss_status ss_comms_check(ss_backend *backend, ss_error *err);

/* Collective, once all work is done. After a failure it is left for ss_comms_abort(). */
ss_status ss_comms_finish(ss_backend *backend, uint32_t comm, ss_error *err);

/* End all that are left, and their kernels. From any thread. */
void ss_comms_abort(ss_backend *backend);

#endif
