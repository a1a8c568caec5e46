#include "launch/vgpu/core/devices.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launch/vgpu/core/client.h"
#include "launch/vgpu/loader/guard.h"

enum { FRESH, READY, FORKED };

static atomic_int state;
static ss_device devices[SS_MAX_NODE_GPUS];
static int device_count;
static _Thread_local ss_device *bound;
static _Thread_local uint64_t work_count;

static int index_named(const char *name, size_t length)
{
    char *end;
    long index = strtol(name, &end, 10);

    if (strncmp(name, "GPU-", 4) == 0)
        return ss_gpu_of_uuid(name, length);
    return end != name && index >= 0 && index < (long)ss_this_node()->gpu_count ? (int)index : -1;
}

static void add_device(int index)
{
    devices[device_count].ordinal = device_count;
    devices[device_count++].index = index;
}

/* The list ends at its first bad entry, and one that repeats a GPU is void. */
static void add_visible(const char *list)
{
    for (uint64_t seen = 0;; list++) {
        size_t length = strcspn(list, ",");
        int index = index_named(list, length);
        if (index < 0)
            return;
        if (seen >> index & 1) {
            device_count = 0;
            return;
        }
        seen |= UINT64_C(1) << index;
        add_device(index);
        list += length;
        if (!*list)
            return;
    }
}

static void in_child(void)
{
    state = FORKED;
}

static void find_devices(void)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");

    ss_guard_libraries();
    SS_LOCKED;
    if (state != FRESH)
        return;
    if (ss_this_node()->gpu_count > SS_MAX_NODE_GPUS)
        ss_unsupported("a node of more than %d GPUs", SS_MAX_NODE_GPUS);
    if (visible)
        add_visible(visible);
    else
        while (device_count < (int)ss_this_node()->gpu_count)
            add_device(device_count);
    pthread_atfork(NULL, NULL, in_child);
    state = READY;
}

int ss_cuda_init(void)
{
    if (state == FRESH)
        find_devices();
    if (state == FORKED)
        return cudaErrorInitializationError;
    return device_count ? cudaSuccess : cudaErrorNoDevice;
}

int ss_device_count(int *count)
{
    if (!count)
        return cudaErrorInvalidValue;
    int status = ss_cuda_init();
    *count = status ? 0 : device_count;
    return status;
}

int ss_device_at(int ordinal, ss_device **device_out)
{
    SS_CHECK(ss_cuda_init());
    if (ordinal < 0 || ordinal >= device_count)
        return cudaErrorInvalidDevice;
    *device_out = &devices[ordinal];
    return cudaSuccess;
}

/* The request gives up the library's lock, hence one of its own: two threads make one context. */
int ss_activate(ss_device *device)
{
    static pthread_mutex_t creating = PTHREAD_MUTEX_INITIALIZER;

    SS_CHECK(ss_cuda_init());
    if (device->is_active)
        return cudaSuccess;
    pthread_mutex_lock(&creating);
    if (!device->is_active)
        device->is_active =
            ss_send_request((ss_record){.kind = SS_RECORD_CONTEXT, .gpu = device->index}).ok;
    pthread_mutex_unlock(&creating);
    return device->is_active ? cudaSuccess : cudaErrorMemoryAllocation;
}

ss_device *ss_bound_device(void)
{
    return bound;
}

int ss_bind_device(ss_device *device)
{
    SS_CHECK(device ? ss_activate(device) : ss_cuda_init());
    bound = device;
    return cudaSuccess;
}

int ss_current_device(ss_device **device_out)
{
    SS_CHECK(bound ? ss_cuda_init() : ss_bind_device(devices));
    *device_out = bound;
    return cudaSuccess;
}

void ss_thread_works(void)
{
    work_count++;
}

uint64_t ss_thread_work_count(void)
{
    return work_count;
}

/* The main thread, and one that the Python part has been in, may ask before their first kernel. */
bool ss_thread_only_watches(void)
{
    return !work_count && !ss_current_origin() && gettid() != getpid();
}
