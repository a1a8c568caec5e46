/* The speeds that a job's GPUs and links achieve. For each, the first of these that gives it wins:
 * the scenario's own rate, cluster.profile, cluster.topology, the GPU table. */
#ifndef SS_MACHINE_HARDWARE_H
#define SS_MACHINE_HARDWARE_H

#include "common/machine/collective.h"
#include "common/machine/constants.h"
#include "common/machine/machine.h"

typedef struct ss_link {
    double bus_bytes_per_s; /* 0: it carries nothing */
    double hop_seconds;
} ss_link;

typedef struct ss_hardware {
    double half_flops, fp32_flops; /* per second, in large matrix GEMMs */
    double attention_flops;        /* in a fused 16-bit kernel */
    double memory_bytes_per_s, host_bytes_per_s;
    ss_link inside_node[SS_COLLECTIVE_COUNT];   /* a GPU's */
    ss_link between_nodes[SS_COLLECTIVE_COUNT]; /* a node's */
    ss_strings assumptions;                     /* on what the job's files gave */
} ss_hardware;

ss_hardware ss_hardware_find(ss_arena *arena, const ss_machine *machine,
                             const ss_constants *constants);

#endif
