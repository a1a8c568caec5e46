/* The GPUs that this process sees, and their primary contexts. Results are CUDA's statuses. */
#ifndef SS_VGPU_CORE_DEVICES_H
#define SS_VGPU_CORE_DEVICES_H

#include <stdatomic.h>

#include "launch/vgpu/core/base.h"
#include "launch/vgpu/core/gpus.h"

/* A device is its own primary context. */
typedef struct CUctx_st {
    int ordinal; /* CUDA's */
    int index;   /* on the node */
    atomic_bool is_active;
    uint64_t peers; /* a bit for each ordinal that it has access to */
    cudaStream_t default_stream;
} ss_device;

/* cuInit. It fails in the child of a process that had done it, and so then does all the rest. */
int ss_cuda_init(void);

int ss_device_count(int *count);
int ss_device_at(int ordinal, ss_device **device_out);

/* Creates the context if there is none yet, which takes memory. */
int ss_activate(ss_device *device);

/* The thread's context; NULL until it sets a device or uses one. */
ss_device *ss_bound_device(void);
int ss_bind_device(ss_device *device);

/* The same, but device 0 is activated and bound in place of none, as the runtime does. */
int ss_current_device(ss_device **device_out);

/* Whether the thread only watches the GPU, as NCCL's watchdog does. It polls in real time, so the
 * simulation never hears of it. */
bool ss_thread_only_watches(void);

/* Counts what the thread gives the GPU. */
void ss_thread_works(void);
uint64_t ss_thread_work_count(void);

#endif
