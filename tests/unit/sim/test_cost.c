#include <math.h>

#include "common/machine/cost.h"
#include "tests/unit/harness.h"

#define GB 1e9

/* Round figures, so that each test can state its own arithmetic. */
static const ss_constants constants = {.gemm_share = 1,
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
static ss_cluster cluster(void)
{
    return (ss_cluster){.gpu = &gpu,
                        .nodes = 4,
                        .gpus_per_node = 8,
                        .gpus_per_rank = 1,
                        .intra_node = 100000000000,
                        .inter_node = 80000000000};
}

static ss_costs costs_of(ss_cluster cluster)
{
    ss_machine *machine = SS_NEW(ss_test_arena(), ss_machine, 1);
    ss_error err;
    SS_ASSERT_OK(ss_machine_load(ss_test_arena(), &cluster, (ss_alloc_conf){0}, machine, &err),
                 err);
    return ss_costs_find(ss_test_arena(), machine, &constants);
}

static double call_seconds(ss_cluster cluster, ss_spread spread, ss_collective type)
{
    ss_costs costs = costs_of(cluster);
    return ss_call_seconds(&costs, type, spread, GB, false);
}

static const ss_spread node = {8, 1, 8};
static const ss_spread world = {32, 4, 8};
static const ss_spread one_a_node = {4, 4, 1};

static const struct {
    ss_spread spread;
    ss_collective type;
    double hops, bus_factor, gb_per_s;
} calls[] = {
    {{8, 1, 8}, SS_ALL_GATHER, 7, 7.0 / 8, 80},
    {{2, 1, 2}, SS_REDUCE_SCATTER, 1, 0.5, 80},
    {{8, 1, 8}, SS_ALL_REDUCE, 14, 14.0 / 8, 80},
    {{32, 4, 8}, SS_ALL_GATHER, 31, 31.0 / 32, 40},
    {{32, 4, 8}, SS_BROADCAST, 31, 1, 40},
    {{32, 4, 8}, SS_REDUCE, 31, 1, 40},
    {{32, 4, 8}, SS_ALL_REDUCE, 18, 62.0 / 32, 40},
    {{4, 4, 1}, SS_ALL_REDUCE, 4, 1.5, 5}, /* eight such groups share each node's network */
    {{16, 4, 4}, SS_ALL_GATHER, 15, 15.0 / 16, 20},
    {{8, 1, 8}, SS_ALL_TO_ALL, 1, 7.0 / 8, 80},
    {{32, 4, 8}, SS_ALL_TO_ALL, 1, 24.0 / 32, 5}, /* what leaves the node, on one GPU's adapter */
    {{2, 1, 2}, SS_SEND, 1, 1, 80},
    {{2, 2, 1}, SS_RECV, 1, 1, 5},
    {{1, 1, 1}, SS_ALL_GATHER, 0, 0, 80},
};

SS_TEST_LOOP(a_call_pays_its_hops_and_its_slowest_link, SS_COUNT(calls))
{
    ck_assert_double_eq_tol(call_seconds(cluster(), calls[row].spread, calls[row].type),
                            calls[row].hops * 1e-3 + calls[row].bus_factor / calls[row].gb_per_s,
                            1e-9);
}

SS_TEST(a_call_is_slower_beside_kernels)
{
    ss_costs costs = costs_of(cluster());
    ck_assert_double_eq_tol(ss_call_seconds(&costs, SS_BROADCAST, node, GB, true) -
                                ss_call_seconds(&costs, SS_BROADCAST, node, GB, false),
                            8.0 / 800, 1e-9);
}

SS_TEST(a_dead_link_stops_only_the_calls_that_cross_it)
{
    ss_cluster broken = cluster();
    broken.intra_node = 0;
    ck_assert(isinf(call_seconds(broken, world, SS_BARRIER)));
    ck_assert(isfinite(call_seconds(broken, one_a_node, SS_BARRIER)));
}

static ss_kernel_work kernel(ss_work work, ss_dtype dtype, double flops, double bytes)
{
    return (ss_kernel_work){work, dtype, (float)flops, (uint64_t)bytes, .is_operator = true};
}

static const struct {
    ss_work work;
    ss_dtype dtype;
    double tflops;
} gemms[] = {
    {SS_WORK_GEMM, SS_FP16, 80},
    {SS_WORK_GEMM, SS_FP32, 8},
    {SS_WORK_GEMM, SS_BF16, 8}, /* this GPU has no bf16 */
    {SS_WORK_ATTENTION, SS_FP16, 25},
};

SS_TEST_LOOP(a_gemm_pays_for_arithmetic_and_traffic, SS_COUNT(gemms))
{
    ss_costs costs = costs_of(cluster());
    ss_kernel_work gemm = kernel(gemms[row].work, gemms[row].dtype, 1e12, 8 * GB);
    ss_cost cost = ss_cost_of_kernel(&costs, &gemm, &(uint64_t){0});
    ck_assert_double_eq_tol(cost.seconds, 1 / gemms[row].tflops + 0.01, 1e-6);
}

/* The gigabytes that element-wise operators of 2, 5 and 3 move, twice, around an empty GEMM. */
static double traffic_of_two_runs(bool fused)
{
    static const double sizes[] = {2, 5, 3, 0, 2, 5, 3};
    ss_costs costs = costs_of(cluster());
    uint64_t fused_bytes = 0;
    double seconds = 0;
    for (size_t i = 0; i < SS_COUNT(sizes); i++) {
        ss_kernel_work one =
            kernel(sizes[i] > 0 ? SS_WORK_ELEMENTWISE : SS_WORK_GEMM, SS_FP16, 0, sizes[i] * GB);
        one.fused = fused;
        seconds += ss_cost_of_kernel(&costs, &one, &fused_bytes).seconds;
    }
    return seconds * 800;
}

SS_TEST(the_compiler_fuses_what_stands_between_gemms)
{
    ck_assert_double_eq_tol(traffic_of_two_runs(false), 2 * (10 + 2 * 5), 1e-6);
    ck_assert_double_eq_tol(traffic_of_two_runs(true), 2 * 5, 1e-6);
}

SS_TEST(a_profiles_latency_grows_with_the_ring)
{
    static const char profile[] = "{shardsim_profile: 1, gpu: Test, between_nodes: {ranks: 16, "
                                  "all_gather: {latency_seconds: 0.03, bus_bytes_per_s: 1e10}}}";
    ss_cluster measured = cluster();
    measured.profile_path = ss_test_write_file(arena, "p.yaml", profile, strlen(profile));
    ck_assert_double_eq_tol(call_seconds(measured, world, SS_REDUCE_SCATTER),
                            31 * 0.002 + 31.0 / 32 / 10, 1e-9);
}
