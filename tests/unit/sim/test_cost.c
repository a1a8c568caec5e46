#include <math.h>

#include "common/machine/cost.h"
#include "tests/unit/harness.h"

#define GB 1e9
#define NUMEL 1000000000

/* Round figures, so that each test can state its own arithmetic. */
static const ss_constants constants = {.product_share = 1,
                                       .attention_share = 0.25,
                                       .eager_passes = 2,
                                       .network_share = 0.5,
                                       .hop_seconds = 1e-3,
                                       .staging_passes = 8};
static const ss_gpu gpu = {.name = "Test",
                           .half_flops = 1e14,
                           .fp32_flops = 1e13,
                           .memory_bytes_per_s = 1000 * GB,
                           .host_bytes_per_s = 10000000000};

/* Four nodes of 8, with 80 GB/s achieved inside a node and 40 between them. */
static ss_job cluster(void)
{
    return (ss_job){.cluster = {.gpu = &gpu,
                                .nodes = 4,
                                .gpus_per_node = 8,
                                .intra_node = 100000000000,
                                .inter_node = 80000000000},
                    .world_size = 32,
                    .ranks_per_node = 8};
}

static const ss_costs *costs_of(const ss_job *job, ss_group group)
{
    ss_plan plan = {.job = job, .groups = {group}};
    const ss_costs *costs = NULL;
    ss_error err;
    SS_ASSERT_OK(ss_costs_create(ss_test_arena(), &plan, &constants, &costs, &err), err);
    return costs;
}

static double collective_seconds(const ss_job *job, ss_group group, ss_collective type,
                                 ss_phase phase)
{
    ss_op op = {.kind = SS_OP_COLLECTIVE,
                .dtype = SS_UINT8,
                .phase = phase,
                .call = {.type = type, .numel_in = NUMEL, .numel_out = NUMEL}};
    return ss_collective_cost(costs_of(job, group), &op).seconds;
}

static const struct {
    ss_group group;
    ss_collective type;
    double hops, bus_factor, gb_per_s;
} collectives[] = {
    {{8, 1}, SS_ALL_GATHER, 7, 7.0 / 8, 80},     {{2, 4}, SS_REDUCE_SCATTER, 1, 0.5, 80},
    {{8, 1}, SS_ALL_REDUCE, 14, 14.0 / 8, 80},   {{32, 1}, SS_ALL_GATHER, 31, 31.0 / 32, 40},
    {{32, 1}, SS_BROADCAST, 31, 1, 40},          {{32, 1}, SS_ALL_REDUCE, 18, 62.0 / 32, 40},
    {{4, 8}, SS_ALL_REDUCE, 4, 1.5, 5}, /* eight such groups share each node's network */
    {{16, 2}, SS_ALL_GATHER, 15, 15.0 / 16, 20}, {{1, 1}, SS_ALL_GATHER, 0, 0, 80},
};

SS_TEST_LOOP(a_collective_pays_its_hops_and_its_slowest_link, SS_COUNT(collectives))
{
    ss_job job = cluster();
    ck_assert_double_eq_tol(
        collective_seconds(&job, collectives[row].group, collectives[row].type, SS_PHASE_SCRIPT),
        collectives[row].hops * 1e-3 + collectives[row].bus_factor / collectives[row].gb_per_s,
        1e-9);
}

SS_TEST(a_collective_is_slower_beside_kernels)
{
    ss_job job = cluster();
    ss_group node = {8, 1};
    ck_assert_double_eq_tol(collective_seconds(&job, node, SS_BROADCAST, SS_PHASE_BACKWARD) -
                                collective_seconds(&job, node, SS_BROADCAST, SS_PHASE_SAVE),
                            8.0 / 800, 1e-9);
}

SS_TEST(a_dead_link_stops_only_the_groups_that_cross_it)
{
    ss_job job = cluster();
    job.cluster.intra_node = 0;
    ck_assert(isinf(collective_seconds(&job, (ss_group){32, 1}, SS_BARRIER, SS_PHASE_SCRIPT)));
    ck_assert(isfinite(collective_seconds(&job, (ss_group){4, 8}, SS_BARRIER, SS_PHASE_SCRIPT)));
}

static ss_op kernel(ss_work work, ss_dtype dtype, double flops, double bytes)
{
    return (ss_op){.kind = SS_OP_COMPUTE,
                   .dtype = dtype,
                   .module = 1,
                   .work = {.work = work, .flops = (float)flops, .bytes = (uint64_t)bytes}};
}

static const struct {
    ss_work work;
    ss_dtype dtype;
    double tflops;
} products[] = {
    {SS_WORK_PRODUCT, SS_FP16, 80},
    {SS_WORK_PRODUCT, SS_FP32, 8},
    {SS_WORK_PRODUCT, SS_BF16, 8}, /* this GPU has no bf16 */
    {SS_WORK_ATTENTION, SS_FP16, 25},
};

SS_TEST_LOOP(a_product_pays_for_arithmetic_and_traffic, SS_COUNT(products))
{
    ss_job job = cluster();
    ss_op op = kernel(products[row].work, products[row].dtype, 1e12, 8 * GB);
    ss_cost cost = ss_work_cost(costs_of(&job, (ss_group){1, 1}), &op, &(uint64_t){0});
    ck_assert_double_eq_tol(cost.seconds, 1 / products[row].tflops + 0.01, 1e-6);
}

/* The gigabytes that element-wise operators of 2, 5 and 3 move, twice, around an empty product. */
static double traffic_of_two_runs(const ss_job *job)
{
    static const double sizes[] = {2, 5, 3, 0, 2, 5, 3};
    const ss_costs *costs = costs_of(job, (ss_group){1, 1});
    uint64_t fused_bytes = 0;
    double seconds = 0;
    for (size_t i = 0; i < SS_COUNT(sizes); i++) {
        ss_work work = sizes[i] > 0 ? SS_WORK_ELEMENTWISE : SS_WORK_PRODUCT;
        ss_op op = kernel(work, SS_FP16, 0, sizes[i] * GB);
        seconds += ss_work_cost(costs, &op, &fused_bytes).seconds;
    }
    return seconds * 800;
}

SS_TEST(the_compiler_fuses_what_stands_between_products)
{
    ss_job job = cluster();
    ck_assert_double_eq_tol(traffic_of_two_runs(&job), 2 * (10 + 2 * 5), 1e-6);
    job.train.compile = true;
    ck_assert_double_eq_tol(traffic_of_two_runs(&job), 2 * 5, 1e-6);
}

SS_TEST(a_profiles_latency_grows_with_the_ring)
{
    static const char profile[] = "{shardsim_profile: 1, gpu: Test, between_nodes: {ranks: 16, "
                                  "all_gather: {latency_seconds: 0.03, bus_bytes_per_s: 1e10}}}";
    ss_job job = cluster();
    job.cluster.profile_path = ss_test_write_file(arena, "p.yaml", profile, strlen(profile));
    ck_assert_double_eq_tol(
        collective_seconds(&job, (ss_group){32, 1}, SS_REDUCE_SCATTER, SS_PHASE_SCRIPT),
        31 * 0.002 + 31.0 / 32 / 10, 1e-9);
}
