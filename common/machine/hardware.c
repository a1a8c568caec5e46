#include "common/machine/hardware.h"

#include <math.h>

#include "common/base/size.h"
#include "common/base/text.h"
#include "common/machine/profile.h"
#include "common/machine/topology.h"

/* Of the peak, for long transfers: measured for rings on A100 and H200, and usual for memory. */
#define STREAMING_SHARE 0.8
#define BYTES_PER_GB 1e9
#define BYTES_PER_GBIT 125e6

typedef struct gpu_kind {
    const char *prefix;
    double best_share; /* the fastest GEMM that has been measured, over the peak */
    bool from_hopper;  /* full speed takes instructions that FlashAttention 2 does not use */
    bool is_power_capped;
} gpu_kind;

/* The first match counts; the last is for GPUs with no such measurement. */
static const gpu_kind kinds[] = {
    {"H100-96GB", 795.0 / 989, true, true},
    {"H100", 795.0 / 989, true},
    {"H200", 795.0 / 989, true},
    {"B200", 1745.0 / 2250, true},
    {"A100", 271.0 / 312},
    {"", 0.8},
};

/* Peak bytes a second, each way. */
typedef struct peak_rates {
    double inside_node, between_nodes, host;
} peak_rates;

static ss_hardware usual_hardware(const ss_gpu *gpu, peak_rates peak, const ss_constants *constants)
{
    const gpu_kind *kind = kinds;
    while (!ss_starts_with(gpu->name, kind->prefix))
        kind++;
    double power = kind->is_power_capped ? constants->capped_share : 1;
    double gemms = kind->best_share * constants->gemm_share * power;
    double attention =
        kind->from_hopper ? constants->hopper_attention_share : constants->attention_share;
    ss_hardware hardware = {.half_flops = gpu->half_flops * gemms,
                            .fp32_flops = gpu->fp32_flops * gemms,
                            .attention_flops = gpu->half_flops * attention,
                            .memory_bytes_per_s = gpu->memory_bytes_per_s * STREAMING_SHARE,
                            .host_bytes_per_s = peak.host * STREAMING_SHARE};
    for (int type = 0; type < SS_COLLECTIVE_COUNT; type++) {
        hardware.inside_node[type] =
            (ss_link){peak.inside_node * STREAMING_SHARE, constants->hop_seconds};
        hardware.between_nodes[type] =
            (ss_link){peak.between_nodes * constants->network_share, constants->hop_seconds};
    }
    return hardware;
}

static double given_or(double given, double otherwise)
{
    return given > 0 ? given : otherwise;
}

static const char *describe_ring(ss_arena *arena, const ss_topology *topology, double rate)
{
    if (!topology->has_gpus)
        return ss_format(arena, "no NVIDIA GPU, so the usual %.0f GB/s between GPUs holds", rate);
    return ss_format(arena, "%s between GPUs, at %s%.0f GB/s%s",
                     topology->has_nvlink ? "NVLink" : "no NVLink but PCIe",
                     topology->ring_rate > 0 ? "" : "the usual ", rate,
                     topology->has_nvlink ? "" : ", which no published measurement covers");
}

static const char *describe_topology(ss_arena *arena, const ss_cluster *cluster,
                                     const ss_topology *topology, peak_rates peak)
{
    ss_strings facts = {0};
    if (cluster->gpus_per_node > 1 && !cluster->has_intra_node)
        SS_PUSH(arena, facts, describe_ring(arena, topology, peak.inside_node / BYTES_PER_GB));
    if (topology->host_rate > 0)
        SS_PUSH(arena, facts,
                ss_format(arena, "%.0f GB/s from each GPU to the host", peak.host / BYTES_PER_GB));
    if (cluster->nodes > 1 && peak.between_nodes < (double)cluster->inter_node)
        SS_PUSH(arena, facts,
                ss_format(arena, "network adapters whose slots carry only %.0f Gbit/s",
                          peak.between_nodes / BYTES_PER_GBIT));
    return ss_format(arena, "cluster.topology shows %s.",
                     facts.count ? ss_join(arena, &facts, "; ") : "no link that this job takes");
}

/* The file knows the adapters' slots and not their wires, so it can only lower the usual rate. */
static void apply_topology(ss_arena *arena, const ss_machine *machine, peak_rates *peak,
                           ss_strings *assumptions)
{
    const ss_cluster *cluster = &machine->cluster;
    const ss_topology *topology = machine->topology;
    if (topology->has_gpus && !cluster->has_intra_node)
        peak->inside_node =
            given_or(topology->ring_rate, topology->has_nvlink ? peak->inside_node : peak->host);
    if (!cluster->has_inter_node)
        peak->between_nodes = fmin(peak->between_nodes, given_or(topology->slots_rate, INFINITY));
    peak->host = given_or(topology->host_rate, peak->host);
    SS_PUSH(arena, *assumptions, describe_topology(arena, cluster, topology, *peak));
}

/* A collective that was not timed goes like the all-gather, or else like the all-reduce. */
static ss_collective timed_like(const ss_link_speed *speeds, ss_collective type)
{
    bool is_like_all_reduce = type == SS_ALL_REDUCE || type == SS_BARRIER || type == SS_OBJECT;
    ss_collective own = type == SS_REDUCE_SCATTER ? type : SS_ALL_GATHER;
    const ss_collective choices[] = {is_like_all_reduce ? SS_ALL_REDUCE : own, SS_ALL_GATHER,
                                     SS_ALL_REDUCE};
    for (size_t i = 0; i < SS_COUNT(choices); i++)
        if (speeds[choices[i]].bus_bytes_per_s > 0)
            return choices[i];
    return SS_REDUCE_SCATTER;
}

/* False if the profile has no figure for these links. */
static bool apply_links(const ss_link_profile *measured, uint32_t nodes, ss_link *links)
{
    const ss_link_speed speeds[] = {[SS_ALL_GATHER] = measured->all_gather,
                                    [SS_REDUCE_SCATTER] = measured->reduce_scatter,
                                    [SS_ALL_REDUCE] = measured->all_reduce};
    for (ss_collective type = 0; type < SS_COLLECTIVE_COUNT; type++) {
        ss_collective like = timed_like(speeds, type);
        if (speeds[like].bus_bytes_per_s == 0)
            return false;
        links[type] =
            (ss_link){speeds[like].bus_bytes_per_s,
                      speeds[like].latency_seconds / ss_hops(like, measured->ranks, nodes)};
    }
    return true;
}

typedef struct tally {
    ss_arena *arena;
    ss_strings measured, usual;
} tally;

static void count(tally *speeds, const char *name, bool measured)
{
    ss_strings *list = measured ? &speeds->measured : &speeds->usual;
    SS_PUSH(speeds->arena, *list, name);
}

static void apply_speed(tally *speeds, const char *name, double measured, double *speed)
{
    count(speeds, name, measured > 0);
    *speed = given_or(measured, *speed);
}

static void describe_profile(const tally *speeds, const ss_profile *profile, const ss_gpu *gpu,
                             ss_strings *assumptions)
{
    ss_arena *arena = speeds->arena;
    if (speeds->measured.count)
        SS_PUSH(arena, *assumptions,
                ss_format(arena, "cluster.profile gives the speed of: %s.",
                          ss_join(arena, &speeds->measured, ", ")));
    if (speeds->usual.count)
        SS_PUSH(arena, *assumptions,
                ss_format(arena, "cluster.profile lacks, so the node's usual speed holds for: %s.",
                          ss_join(arena, &speeds->usual, ", ")));
    if (ss_gpu_find(profile->gpu) != gpu)
        SS_PUSH(arena, *assumptions,
                ss_format(arena,
                          "cluster.profile was measured on '%.80s', and is applied to the %s.",
                          ss_printable(arena, profile->gpu), gpu->name));
}

static void apply_profile(ss_arena *arena, const ss_machine *machine, ss_hardware *hardware)
{
    const ss_cluster *cluster = &machine->cluster;
    ss_profile profile = *machine->profile;
    tally speeds = {.arena = arena};
    double attention_share = hardware->attention_flops / hardware->half_flops;
    apply_speed(&speeds, "16-bit GEMMs", profile.half_flops, &hardware->half_flops);
    hardware->attention_flops = attention_share * hardware->half_flops;
    apply_speed(&speeds, "fp32 GEMMs", profile.fp32_flops, &hardware->fp32_flops);
    apply_speed(&speeds, "memory", profile.memory_bytes_per_s, &hardware->memory_bytes_per_s);
    apply_speed(&speeds, "copies to the host", profile.host_bytes_per_s,
                &hardware->host_bytes_per_s);
    if (cluster->gpus_per_node > 1 && !cluster->has_intra_node)
        count(&speeds, "links inside a node",
              apply_links(&profile.inside_node, 1, hardware->inside_node));
    uint64_t nodes = ss_div_up(profile.between_nodes.ranks, ss_max(1, profile.inside_node.ranks));
    if (cluster->nodes > 1 && !cluster->has_inter_node)
        count(&speeds, "links between nodes",
              apply_links(&profile.between_nodes, (uint32_t)nodes, hardware->between_nodes));
    describe_profile(&speeds, &profile, cluster->gpu, &hardware->assumptions);
}

ss_hardware ss_hardware_find(ss_arena *arena, const ss_machine *machine,
                             const ss_constants *constants)
{
    const ss_cluster *cluster = &machine->cluster;
    peak_rates peak = {(double)cluster->intra_node, (double)cluster->inter_node,
                       (double)cluster->gpu->host_bytes_per_s};
    ss_strings assumptions = {0};
    if (machine->topology)
        apply_topology(arena, machine, &peak, &assumptions);
    ss_hardware hardware = usual_hardware(cluster->gpu, peak, constants);
    hardware.assumptions = assumptions;
    if (machine->profile)
        apply_profile(arena, machine, &hardware);
    return hardware;
}
