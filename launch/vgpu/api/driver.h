/* The CUDA driver. A CUdeviceptr is declared as the pointer that it is here. */
#ifndef SS_VGPU_API_DRIVER_H
#define SS_VGPU_API_DRIVER_H

#include "launch/vgpu/api/cudart.h"

#define SS_DRIVER_VERSION 13020
#define SS_DRIVER_RELEASE "595.00"

enum {
#define SS_ATTRIBUTE(name, number, value) CU_DEVICE_ATTRIBUTE_##name = (number),
#include "launch/vgpu/api/attributes.def"
#undef SS_ATTRIBUTE
};
enum {
    CU_POINTER_ATTRIBUTE_CONTEXT = 1,
    CU_POINTER_ATTRIBUTE_MEMORY_TYPE = 2,
    CU_POINTER_ATTRIBUTE_DEVICE_POINTER = 3,
    CU_POINTER_ATTRIBUTE_HOST_POINTER = 4,
    CU_POINTER_ATTRIBUTE_IS_MANAGED = 8,
    CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9,
    CU_POINTER_ATTRIBUTE_RANGE_START_ADDR = 11,
    CU_POINTER_ATTRIBUTE_RANGE_SIZE = 12
};
enum {
    CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 0,
    CU_FUNC_ATTRIBUTE_NUM_REGS = 4,
    CU_FUNC_ATTRIBUTE_PTX_VERSION = 5,
    CU_FUNC_ATTRIBUTE_BINARY_VERSION = 6,
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8
};
enum { CU_MEM_LOCATION_TYPE_DEVICE = 1, CU_GET_PROC_ADDRESS_SUCCESS = 0 };

typedef struct CUctx_st *CUcontext;
typedef struct CUmemGenericAllocation_st *CUmemGenericAllocationHandle;

typedef struct CUmemAllocationProp {
    int type, requestedHandleTypes;
    cudaMemLocation location;
    void *win32HandleMetaData;
    unsigned char allocFlags[8];
} CUmemAllocationProp;

typedef struct CUlaunchConfig {
    unsigned gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes;
    cudaStream_t hStream;
    void *attrs;
    unsigned numAttrs;
} CUlaunchConfig;

typedef struct CUtensorMap {
    uint64_t opaque[16];
} CUtensorMap;

#define SS_API SS_PROTOTYPE
#include "launch/vgpu/cuda/driver.def"
#undef SS_API

#endif
