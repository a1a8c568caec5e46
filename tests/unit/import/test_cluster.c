/* A cluster without a job. */
#include "common/base/document.h"
#include "common/base/size.h"
#include "common/import/import.h"
#include "tests/unit/harness.h"

static ss_status import_cluster(const char *gpus, ss_override set, ss_cluster *cluster,
                                ss_strings *assumptions, ss_error *err)
{
    ss_job_files files = {.gpu = "A100-40GB", .gpus = gpus, .overrides = {&set, 1, 0}};
    return ss_import_cluster(ss_test_arena(), &files, cluster, assumptions, err);
}

SS_TEST(flags_and_overrides_make_a_cluster)
{
    ss_cluster cluster;
    ss_strings assumptions;
    ss_error err;
    SS_ASSERT_OK(import_cluster("16", (ss_override){"cluster.gpu_memory", "24GiB"}, &cluster,
                                &assumptions, &err),
                 err);
    ck_assert_str_eq(cluster.gpu->name, "A100-40GB");
    ck_assert_uint_eq(cluster.nodes, 2);
    ck_assert_uint_eq(cluster.gpus_per_node, 8);
    ck_assert_uint_eq(cluster.gpu_memory, 24 * SS_GIB);
    SS_ASSERT_CONTAINS(ss_join(arena, &assumptions, "\n"), "The 16 GPUs are 2 nodes of 8.");
    SS_ASSERT_CONTAINS(ss_join(arena, &assumptions, "\n"), "timeout 600");
}

static const struct {
    const char *gpus;
    ss_override set;
    const char *fragment;
} refusals[] = {
    {"4", {"train.batch", "2"}, "--set train.batch has no job to change"},
    {"4", {"cluster.gpu_memroy", "1GiB"}, "did you mean 'gpu_memory'"},
    {"4", {"cluster.gpus_per_rank", "3"}, "does not divide a node's 4 GPUs"},
    {"many", {"cluster.timeout", "1"}, "--gpus"},
};

SS_TEST_LOOP(a_bad_cluster_is_refused, SS_COUNT(refusals))
{
    ss_cluster cluster;
    ss_strings assumptions;
    ss_error err;
    SS_ASSERT_FAILS(
        import_cluster(refusals[row].gpus, refusals[row].set, &cluster, &assumptions, &err),
        SS_EINPUT, err, refusals[row].fragment);
}

SS_TEST(overrides_leave_a_cluster_s_node_as_it_was)
{
    ss_node *node = NULL;
    ss_override set = {"cluster.nodes", "3"};
    ss_cluster cluster;
    ss_strings assumptions;
    ss_error err;
    SS_ASSERT_OK(ss_parse_yaml(arena, "c.yaml", "{nodes: 2, gpus_per_node: 4}", &node, &err), err);
    SS_ASSERT_OK(ss_cluster_read(arena, node, "c.yaml", &(ss_overrides){&set, 1, 0}, &cluster,
                                 &assumptions, &err),
                 err);
    ck_assert_uint_eq(cluster.nodes, 3);
    ck_assert_uint_eq(cluster.gpus_per_node, 4);
    ck_assert_str_eq(ss_node_get(node, "nodes")->text, "2");
}
