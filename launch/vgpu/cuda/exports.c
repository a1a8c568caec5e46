/* The runtime and the driver, which are two faces of the same calls. */
#include "launch/vgpu/core/copies.h"
#include "launch/vgpu/core/events.h"
#include "launch/vgpu/core/graphs.h"
#include "launch/vgpu/core/memory.h"
#include "launch/vgpu/core/space.h"
#include "launch/vgpu/core/waits.h"
#include "launch/vgpu/core/work.h"
#include "launch/vgpu/cuda/contexts.h"
#include "launch/vgpu/cuda/entry.h"
#include "launch/vgpu/cuda/errors.h"
#include "launch/vgpu/cuda/kernels.h"
#include "launch/vgpu/cuda/pointers.h"
#include "launch/vgpu/cuda/properties.h"

#define SS_INVALID cudaErrorInvalidValue

static int destroy_stream(cudaStream_t stream)
{
    ss_work_flush();
    return ss_stream_destroy(stream);
}

/* A capture has no nodes to depend on. */
static int no_nodes(size_t *count, int status)
{
    if (count)
        *count = 0;
    return status;
}

static int exchange_capture_mode(int *mode)
{
    static _Thread_local int current;
    int previous = current;

    if (!mode)
        return cudaErrorInvalidValue;
    current = *mode;
    *mode = previous;
    return cudaSuccess;
}

#define SS_API(name, parameters, status) SS_DEFINE(name, parameters, ss_remember_error(status))
#include "launch/vgpu/cuda/runtime.def"
#undef SS_API

#define SS_API SS_DEFINE
#include "launch/vgpu/cuda/driver.def"
