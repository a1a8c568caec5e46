#include "common/machine/cost.h"

#include <math.h>

#include "common/base/size.h"
#include "common/exec/measured.h"
#include "common/planner/autograd/compute.h"
#include "common/machine/hardware.h"

/* Usual values, not fitted: the published runs are too large to show them. */
#define LAUNCH_SECONDS 1e-5
#define COLLECTIVE_LAUNCH_SECONDS 1e-4
#define HOST_BYTES_PER_SECOND 2e10

#define ROOT_MODULE 0

/* One type of collective in one kind of group. */
typedef struct route {
    double latency_seconds;
    double link_seconds_per_byte, staging_seconds_per_byte;
} route;

struct ss_costs {
    const ss_job *job;
    double eager_passes;
    ss_hardware hardware;
    route routes[SS_GROUP_KINDS][SS_COLLECTIVE_COUNT];
};

static uint32_t nodes_spanned(const ss_job *job, ss_group group)
{
    uint32_t span = group.size * group.stride;
    if (job->ranks_per_node % span == 0)
        return 1;
    return (uint32_t)ss_min(group.size, ss_max(2, ss_div_up(span, job->ranks_per_node)));
}

/* Groups whose members alternate in a node share that node's network. */
static ss_link slowest_link(const ss_costs *costs, ss_group group, ss_collective type)
{
    uint32_t per_node = costs->job->ranks_per_node;
    ss_link inside = costs->hardware.inside_node[type];
    ss_link network = costs->hardware.between_nodes[type];
    if (nodes_spanned(costs->job, group) == 1)
        return inside;
    network.bus_bytes_per_s /= (double)ss_min(group.stride, per_node);
    if (group.stride < per_node)
        network.bus_bytes_per_s = fmin(network.bus_bytes_per_s, inside.bus_bytes_per_s);
    return network;
}

static route find_route(const ss_costs *costs, const ss_constants *constants, ss_group group,
                        ss_collective type)
{
    if (group.size <= 1)
        return (route){0};
    ss_link link = slowest_link(costs, group, type);
    if (link.bus_bytes_per_s <= 0)
        return (route){.latency_seconds = INFINITY};
    double bus_factor = ss_bus_factor(type, group.size);
    return (route){link.hop_seconds * ss_hops(type, group.size, nodes_spanned(costs->job, group)),
                   bus_factor / link.bus_bytes_per_s,
                   bus_factor * constants->staging_passes / costs->hardware.memory_bytes_per_s};
}

ss_status ss_costs_create(ss_arena *arena, const ss_plan *plan, const ss_constants *constants,
                          const ss_costs **costs_out, ss_error *err)
{
    ss_costs *costs = SS_NEW(arena, ss_costs, 1);
    costs->job = plan->job;
    costs->eager_passes = constants->eager_passes;
    SS_TRY(ss_hardware_find(arena, plan->job, constants, &costs->hardware, err));
    for (ss_group_kind kind = 0; kind < SS_GROUP_KINDS; kind++)
        for (ss_collective type = 0; type < SS_COLLECTIVE_COUNT; type++)
            costs->routes[kind][type] = find_route(costs, constants, plan->groups[kind], type);
    *costs_out = costs;
    return SS_OK;
}

/* A run of element-wise operators, fused, is one kernel with the traffic of the largest. */
static ss_cost elementwise_cost(const ss_costs *costs, const ss_op *op, uint64_t *fused_bytes)
{
    const ss_train *train = &costs->job->train;
    double memory_rate = costs->hardware.memory_bytes_per_s;
    bool starts_run = *fused_bytes == 0;
    double growth = (double)(op->work.bytes - ss_min(op->work.bytes, *fused_bytes));
    *fused_bytes = ss_max(op->work.bytes, *fused_bytes);
    bool is_tuned_loss = train->tuned_kernels && op->module == ROOT_MODULE;
    if (train->compile || is_tuned_loss)
        return (ss_cost){starts_run ? LAUNCH_SECONDS : 0, growth / memory_rate};
    return (ss_cost){LAUNCH_SECONDS,
                     ((double)op->work.bytes + costs->eager_passes * growth) / memory_rate};
}

static double flops_rate(const ss_costs *costs, const ss_op *op)
{
    const ss_hardware *hardware = &costs->hardware;
    if (!ss_uses_tensor_cores(costs->job->cluster.gpu, op->dtype))
        return hardware->fp32_flops;
    return op->work.work == SS_WORK_ATTENTION ? hardware->attention_flops : hardware->half_flops;
}

/* Arithmetic and traffic add up, so small products fall short of the rate of large ones. */
static double kernel_seconds(const ss_costs *costs, const ss_op *op)
{
    double bytes = (double)op->work.bytes;
    if (op->device == SS_HOST)
        return bytes / HOST_BYTES_PER_SECOND;
    if (op->work.crosses_to_host) /* its bytes count both the read and the write */
        return bytes / 2 / costs->hardware.host_bytes_per_s;
    return op->work.flops / flops_rate(costs, op) + bytes / costs->hardware.memory_bytes_per_s;
}

ss_cost ss_work_cost(const ss_costs *costs, const ss_op *op, uint64_t *fused_bytes)
{
    if (op->kind == SS_OP_COMPUTE && op->work.work == SS_WORK_ELEMENTWISE && op->device != SS_HOST)
        return elementwise_cost(costs, op, fused_bytes);
    *fused_bytes = 0;
    return (ss_cost){LAUNCH_SECONDS, kernel_seconds(costs, op)};
}

ss_cost ss_collective_cost(const ss_costs *costs, const ss_op *op)
{
    route way = costs->routes[op->call.group][op->call.type];
    bool is_beside_kernels = op->phase == SS_PHASE_FORWARD || op->phase == SS_PHASE_BACKWARD;
    double per_byte =
        way.link_seconds_per_byte + (is_beside_kernels ? way.staging_seconds_per_byte : 0);
    double bytes =
        (double)ss_max(op->call.numel_in, op->call.numel_out) * (double)ss_dtype_bytes(op->dtype);
    return (ss_cost){COLLECTIVE_LAUNCH_SECONDS, way.latency_seconds + bytes * per_byte};
}
