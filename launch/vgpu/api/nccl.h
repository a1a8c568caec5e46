/* NCCL. Its types of data and reductions are numbered as in launch/protocol.h. */
#ifndef SS_VGPU_API_NCCL_H
#define SS_VGPU_API_NCCL_H

#include "launch/vgpu/api/api.h"

enum { ncclSuccess = 0, ncclUnhandledCudaError = 1, ncclInvalidArgument = 4, ncclInvalidUsage = 5 };
enum { ncclSum, ncclProd, ncclMax, ncclMin, ncclAvg, ncclNumOps };
enum {
    ncclInt8,
    ncclUint8,
    ncclInt32,
    ncclUint32,
    ncclInt64,
    ncclUint64,
    ncclFloat16,
    ncclFloat32,
    ncclFloat64,
    ncclBfloat16,
    ncclFloat8e4m3,
    ncclFloat8e5m2,
    ncclNumTypes
};
enum { ncclScalarDevice, ncclScalarHostImmediate };

typedef struct ncclComm *ncclComm_t;

typedef struct ncclUniqueId {
    char internal[128];
} ncclUniqueId;

/* What every version starts with. */
typedef struct ncclConfig_t {
    size_t size;
    unsigned magic, version;
    int blocking;
} ncclConfig_t;

#define SS_API SS_PROTOTYPE
#include "launch/vgpu/nccl/nccl.def"
#undef SS_API

const char *ncclGetLastError(ncclComm_t comm);

#endif
