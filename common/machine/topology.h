/* A node's links, from the XML that hwloc's `lstopo` writes. */
#ifndef SS_MACHINE_TOPOLOGY_H
#define SS_MACHINE_TOPOLOGY_H

#include "common/base/arena.h"
#include "common/base/error.h"

/* Peak bytes a second, each way; 0 where the file does not say. */
typedef struct ss_topology {
    bool has_gpus;
    bool has_nvlink;   /* that joins all the GPUs in use */
    double ring_rate;  /* from one GPU to the next */
    double host_rate;  /* from one GPU to the host, while all of them copy */
    double slots_rate; /* of the network adapters' PCIe slots together */
} ss_topology;

/* The job uses the first `gpus` NVIDIA GPUs in bus order. SS_EINPUT if hwloc cannot read the file,
 * or if that lists GPUs but too few. */
ss_status ss_topology_read(ss_arena *arena, const char *path, uint32_t gpus,
                           ss_topology *topology_out, ss_error *err);

#endif
