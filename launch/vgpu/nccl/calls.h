/* NCCL's calls and their groups. Results are NCCL's statuses. */
#ifndef SS_VGPU_NCCL_CALLS_H
#define SS_VGPU_NCCL_CALLS_H

#include "launch/protocol.h"
#include "launch/vgpu/nccl/comms.h"

typedef struct ss_issued_call {
    ss_wire_call type;
    const void *send;
    void *receive;
    size_t count;
    int dtype, reduction, peer;
    ncclComm_t comm;
    cudaStream_t stream;

    /* Filled in as it is issued. */
    uint32_t origin;
    ss_vgpu_values values;
    ss_scalar scalar; /* if the reduction is SS_WIRE_PREMUL_SUM */
} ss_issued_call;

int ss_nccl_issue(ss_issued_call call);

/* A call outside a group is a group of its own. */
int ss_group_start(void);
int ss_group_end(void);
int ss_group_await(ncclComm_t comm); /* a new one */
int ss_group_fail(int status);       /* the open group, if any, then does nothing */

#endif
