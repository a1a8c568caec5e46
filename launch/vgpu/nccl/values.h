/* Who sends which bytes to whom, in each of NCCL's calls. */
#ifndef SS_VGPU_NCCL_VALUES_H
#define SS_VGPU_NCCL_VALUES_H

#include "launch/vgpu/nccl/calls.h"

static inline bool ss_is_point_to_point(ss_wire_call type)
{
    return type == SS_WIRE_SEND || type == SS_WIRE_RECV;
}

/* Calls the Python part; see ss_vgpu_before_call(). */
ss_vgpu_values ss_nccl_before(const ss_vgpu_call *call);

ss_vgpu_call ss_values_describe(const ss_issued_call *call);

/* Posts what a group's calls send, and notes what they are to receive. */
void ss_values_exchange(const ss_issued_call *calls, size_t count);

#endif
