/* The blocks of PyTorch's caching allocator. */
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "launch/vgpu/core/client.h"
#include "launch/vgpu/core/deliveries.h"
#include "launch/vgpu/core/devices.h"
#include "launch/vgpu/hooks.h"

/* It reports each to the profiler, through this function of libc10:
 * c10::reportMemoryUsageToProfiler(void *, int64_t, size_t, size_t, c10::Device). */
#define REPORT_SYMBOL "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define C10_CUDA 1

typedef struct c10_device {
    int8_t type, index;
} c10_device;

typedef void report_function(void *block, int64_t bytes, size_t allocated, size_t reserved,
                             c10_device where);
report_function ss_report_block __asm__(REPORT_SYMBOL);

static report_function *profiler;

/* A lock of their own, as the Python part takes them while it holds the GIL. */
static pthread_mutex_t fresh_mutex = PTHREAD_MUTEX_INITIALIZER;
static SS_VEC(uint64_t) fresh;
static bool keeps_fresh;

static void keep(const void *block, uint64_t bytes)
{
    pthread_mutex_lock(&fresh_mutex);
    if (keeps_fresh) {
        SS_APPEND(fresh, (uintptr_t)block);
        SS_APPEND(fresh, bytes);
    }
    pthread_mutex_unlock(&fresh_mutex);
}

uint32_t ss_vgpu_take_allocations(uint64_t *address_and_bytes, uint32_t max_pairs)
{
    pthread_mutex_lock(&fresh_mutex);
    size_t taken = fresh.count / 2 < max_pairs ? fresh.count : 2 * (size_t)max_pairs;
    keeps_fresh = true;
    if (taken) {
        fresh.count -= taken;
        memcpy(address_and_bytes, fresh.at, taken * sizeof *fresh.at);
        memmove(fresh.at, fresh.at + taken, fresh.count * sizeof *fresh.at);
    }
    pthread_mutex_unlock(&fresh_mutex);
    return taken / 2;
}

static void find_profiler(void)
{
    void *c10 = dlopen("libc10.so", RTLD_LAZY | RTLD_NOLOAD);

    profiler = c10 ? (report_function *)dlsym(c10, REPORT_SYMBOL) : NULL;
}

void ss_report_block(void *block, int64_t bytes, size_t allocated, size_t reserved,
                     c10_device where)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    ss_device *device;

    if (where.type == C10_CUDA && ss_device_at(where.index, &device) == cudaSuccess) {
        if (bytes < 0)
            ss_deliveries_cancel(block, -bytes);
        else
            keep(block, bytes);
        ss_send((ss_record){.kind = SS_RECORD_TENSOR,
                            .gpu = device->index,
                            .tensor = {(uintptr_t)block, bytes, allocated, reserved}});
    }
    pthread_once(&once, find_profiler);
    if (profiler)
        profiler(block, bytes, allocated, reserved, where);
}
