#include "sim/cost.h"

#include <math.h>

#include "common/base/size.h"
#include "common/exec/measured.h"

#define PRODUCT_EFFICIENCY 0.7
#define MEMORY_EFFICIENCY 0.8
#define LINK_EFFICIENCY 0.8
#define LAUNCH_SECONDS 5e-6
#define COLLECTIVE_LATENCY_SECONDS 2e-5
#define HOST_BYTES_PER_SECOND 2e10

struct ss_costs {
    const ss_plan *plan;
    const ss_gpu *gpu;
};

ss_status ss_costs_create(ss_arena *arena, const ss_plan *plan, const ss_costs **costs_out,
                          ss_error *err)
{
    (void)err;
    ss_costs *costs = SS_NEW(arena, ss_costs, 1);
    *costs = (ss_costs){plan, plan->job->cluster.gpu};
    *costs_out = costs;
    return SS_OK;
}

double ss_launch_seconds(const ss_costs *costs, const ss_op *op)
{
    (void)costs;
    (void)op;
    return LAUNCH_SECONDS;
}

double ss_work_seconds(const ss_costs *costs, const ss_op *op)
{
    const ss_gpu *gpu = costs->gpu;
    double bytes = (double)op->work.bytes;
    if (op->device == SS_HOST)
        return bytes / HOST_BYTES_PER_SECOND;
    if (op->work.crosses_to_host)
        return bytes / 2 / (double)gpu->host_bytes_per_s;
    double peak = op->dtype == SS_FP32 ? gpu->fp32_flops : gpu->half_flops;
    return fmax(op->work.flops / (peak * PRODUCT_EFFICIENCY),
                bytes / (gpu->memory_bytes_per_s * MEMORY_EFFICIENCY));
}

/* A ring moves at the pace of its slowest link. */
double ss_collective_seconds(const ss_costs *costs, const ss_op *op)
{
    const ss_job *job = costs->plan->job;
    ss_group group = costs->plan->groups[op->call.group];
    if (group.size == 1)
        return 0;
    uint32_t span = group.size * group.stride;
    double rate = group.stride < job->ranks_per_node ? (double)job->cluster.intra_node : INFINITY;
    if (job->cluster.nodes > 1 && job->ranks_per_node % span != 0)
        rate = fmin(rate, (double)job->cluster.inter_node /
                              (double)ss_min(group.stride, job->ranks_per_node));
    if (rate <= 0)
        return INFINITY;
    double bytes =
        (double)ss_max(op->call.numel_in, op->call.numel_out) * (double)ss_dtype_bytes(op->dtype);
    return COLLECTIVE_LATENCY_SECONDS +
           bytes * ss_bus_factor(op->call.type, group.size) / (rate * LINK_EFFICIENCY);
}
