#include "common/machine/profile.h"
#include "tests/unit/harness.h"

static ss_status read_text(ss_arena *arena, const char *text, ss_profile *profile, ss_error *err)
{
    const char *path = ss_test_write_file(arena, "profile.json", text, strlen(text));
    return ss_profile_read(arena, path, profile, err);
}

SS_TEST(a_profile_reads_back_as_it_was_written)
{
    ss_profile written = {
        .gpu = "A \"GPU\"",
        .half_flops = 6.5e14,
        .memory_bytes_per_s = 3e12,
        .host_bytes_per_s = 5e10,
        .between_nodes = {16, .all_gather = {2.5e-5, 3.5e11}, .all_reduce = {0, 4e11}},
    };
    ss_text text = {.arena = arena};
    ss_profile_write_json(&(ss_json){.text = &text}, NULL, &written);
    ss_profile read;
    ss_error err;
    SS_ASSERT_OK(read_text(arena, ss_text_string(&text), &read, &err), err);
    ck_assert_str_eq(read.gpu, written.gpu);
    ck_assert_double_eq(read.half_flops, 6.5e14);
    ck_assert_double_eq(read.fp32_flops, 0);
    ck_assert_double_eq(read.memory_bytes_per_s, 3e12);
    ck_assert_double_eq(read.host_bytes_per_s, 5e10);
    ck_assert_uint_eq(read.inside_node.ranks, 0);
    ck_assert_uint_eq(read.between_nodes.ranks, 16);
    ck_assert_double_eq(read.between_nodes.all_gather.latency_seconds, 2.5e-5);
    ck_assert_double_eq(read.between_nodes.all_gather.bus_bytes_per_s, 3.5e11);
    ck_assert_double_eq(read.between_nodes.reduce_scatter.bus_bytes_per_s, 0);
    ck_assert_double_eq(read.between_nodes.all_reduce.bus_bytes_per_s, 4e11);
}

#define START "{\"shardsim_profile\": 1, \"gpu\": \"H100\",\n"

static const struct {
    const char *text, *message;
} BAD_PROFILES[] = {
    {"{\"model\": {}}", "profile.json:1:1: this is not a profile"},
    {"[1]", "this is not a profile"},
    {"{\"shardsim_profile\": 2}", "has format 2, and this shardsim reads format 1"},
    {"{\"shardsim_profile\": 1}", "gpu is missing"},
    {START "\"half_flop\": 1}",
     "profile.json:2:1: a profile has no key half_flop here; write half_flops"},
    {START "\"half_flops\": 0}", "profile.json:2:15:"},
    {START "\"fp32_flops\": \"fast\"}", "profile.json:2:15:"},
    {START "\"inside_node\": 3}", "inside_node must be a map"},
    {START "\"inside_node\": {\"ranks\": 1}}", "profile.json:2:26:"},
    {START "\"inside_node\": {\"ranks\": 2, \"all_gather\": {\"latency_seconds\": 0}}}",
     "bus_bytes_per_s is missing"},
};

SS_TEST_LOOP(a_bad_profile_is_refused_with_its_place, SS_COUNT(BAD_PROFILES))
{
    ss_profile profile;
    ss_error err;
    SS_ASSERT_FAILS(read_text(arena, BAD_PROFILES[row].text, &profile, &err), SS_EINPUT, err,
                    BAD_PROFILES[row].message);
}
