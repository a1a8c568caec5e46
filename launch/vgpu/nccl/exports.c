#include "launch/vgpu/core/memory.h"
#include "launch/vgpu/nccl/calls.h"

#define SS_INVALID ncclInvalidArgument
#define ON(comm, status) (ss_comm_ready(comm) ? SS_INVALID : (status))

#define SS_API SS_DEFINE
#include "launch/vgpu/nccl/init.h"
#include "launch/vgpu/nccl/nccl.def"
