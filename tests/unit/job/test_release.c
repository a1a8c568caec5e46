#include "tests/unit/job/scenario.h"

static const struct {
    const char *torch;
    uint32_t version;
    const char *transformers;
    bool recorded;
} releases[] = {
    {"2.0.1", SS_VERSION(2, 0), "4.33.3", false},
    {"2.1", SS_VERSION(2, 1), "4.43.1", true},
    {"2.3.1", SS_VERSION(2, 3), "4.43.1", false},
    {"2.4.0", SS_VERSION(2, 4), "4.52.3", false},
    {"2.7.0", SS_VERSION(2, 7), "4.52.3", false},
    {"2.7.1+cu126", SS_VERSION(2, 7), "4.52.3", true},
    {"2.9.0a0+git1234", SS_VERSION(2, 9), "4.52.3", false},
    {"2.10", SS_VERSION(2, 10), "5.17.0", false},
    {"v2.13.0", SS_VERSION(2, 13), "5.17.0", true},
    {"3.0.0.dev20270101", SS_VERSION(3, 0), "5.17.0", false},
};

SS_TEST_LOOP(torch_decides_the_default_transformers, SS_COUNT(releases))
{
    const ss_job *job = read_job(ss_format(arena, BASE "torch: %s", releases[row].torch), NULL);
    const char *note = ss_format(arena, "torch %s was never recorded", releases[row].torch);

    ck_assert_uint_eq(job->releases.torch.version, releases[row].version);
    ck_assert_str_eq(job->releases.transformers.text, releases[row].transformers);
    SS_ASSERT_CONTAINS(assumed_by(job), releases[row].transformers);
    ck_assert(!strstr(assumed_by(job), note) == releases[row].recorded);
}

SS_TEST(an_unrecorded_transformers_is_an_assumption)
{
    SS_ASSERT_CONTAINS(assumed_by(read_job(BASE "transformers: 4.57.1", NULL)),
                       "transformers 4.57.1 was never recorded");
    ck_assert_ptr_null(strstr(assumed_by(read_job(BASE "transformers: 4.43.1", NULL)), "never"));
}

SS_TEST(a_rule_follows_its_own_library)
{
    const ss_releases *old = &read_job(BASE, "torch=2.3\ntransformers=5.0")->releases;
    const ss_releases *new = &read_job(BASE, "torch=2.4\ntransformers=4.57")->releases;

    ck_assert(!ss_rule_holds(old, SS_TORCH_HAS_FSDP2));
    ck_assert(ss_rule_holds(new, SS_TORCH_HAS_FSDP2));
    ck_assert(ss_rule_holds(old, SS_HF_ZEROES_PLACEHOLDERS));
    ck_assert(!ss_rule_holds(new, SS_HF_ZEROES_PLACEHOLDERS));
}

SS_TEST(an_upgrade_is_the_oldest_recorded_release_that_helps)
{
    const ss_releases *old = &read_job(BASE, "torch=2.0")->releases;

    ck_assert_str_eq(ss_torch_release_where(old, SS_TORCH_HAS_FSDP2, true), "2.7.1");
    ck_assert_str_eq(ss_torch_release_where(old, SS_TORCH_HAS_FSDP2, false), "2.1.2");
    ck_assert_ptr_null(
        ss_torch_release_where(&read_job(BASE, NULL)->releases, SS_TORCH_HAS_FSDP2, true));
}

SS_TEST(placeholders_follow_transformers_unless_given)
{
    const ss_job *job = read_job(BASE, "model.init=local_rank0");

    ck_assert(ss_trained_model(job)->zeroed_placeholders);
    SS_ASSERT_CONTAINS(assumed_by(job), "on the CPU with torch.zeros");
    ck_assert(!ss_trained_model(read_job(BASE, "torch=2.7.1"))->zeroed_placeholders);
    ck_assert(
        !ss_trained_model(read_job(BASE, "model.placeholders=untouched"))->zeroed_placeholders);
}
