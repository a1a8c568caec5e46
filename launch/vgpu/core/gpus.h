/* The node's GPUs, by their index on it, which is NVML's. */
#ifndef SS_VGPU_CORE_GPUS_H
#define SS_VGPU_CORE_GPUS_H

#include "launch/vgpu/api/driver.h"

typedef struct ss_gpu_model {
    const char *table_name, *name;
    struct {
        int major, minor, threads, blocks, shared_kib;
    } sm;
    int sm_count, l2_mib, clock_mhz, memory_clock_mhz, bus_bits;
} ss_gpu_model;

typedef struct ss_gpu_label {
    char text[48];
} ss_gpu_label;

const ss_gpu_model *ss_this_gpu(void);
int ss_gpu_attribute(int index, int attribute);
uint64_t ss_gpu_free_bytes(int index);

cudaUUID_t ss_gpu_uuid(int index);
ss_gpu_label ss_gpu_uuid_text(int index); /* "GPU-..." */
ss_gpu_label ss_gpu_bus_id(int index);    /* "0000:10:00.0" */

static inline int ss_pci_bus(int index)
{
    return 0x10 + index;
}

/* These give -1 if no GPU, or more than one, is meant. */
int ss_gpu_of_uuid(const char *prefix, size_t length);
int ss_gpu_of_bus_id(const char *bus_id);

#endif
