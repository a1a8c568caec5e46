#include "tests/unit/job/scenario.h"

#include "common/base/document.h"

ss_status try_job(const char *path, const char *text, const char *settings, ss_job **job_out,
                  ss_error *err)
{
    ss_arena *arena = ss_test_arena();
    ss_overrides overrides = {0};
    ss_node *scenario = NULL;

    SS_ASSERT_OK(ss_parse_yaml(arena, path, text, &scenario, err), *err);
    while (settings && *settings) {
        size_t length = strcspn(settings, "\n");
        ss_override override;
        SS_TRY(ss_override_parse(arena, ss_copy_string(arena, settings, length), &override, err));
        SS_PUSH(arena, overrides, override);
        settings += length + (settings[length] == '\n');
    }
    return ss_job_read_with(arena, scenario, path, &overrides, job_out, err);
}

const ss_job *read_job(const char *text, const char *settings)
{
    ss_job *job = NULL;
    ss_error err;

    SS_ASSERT_OK(try_job("job.yaml", text, settings, &job, &err), err);
    return job;
}

void expect_refusal(const char *text, const char *settings, const char *place, const char *fragment)
{
    ss_job *job = NULL;
    ss_error err;

    SS_ASSERT_FAILS(try_job("job.yaml", text, settings, &job, &err), SS_EINPUT, err, fragment);
    ck_assert_msg(ss_starts_with(err.message, place), "not at %s: %s", place, err.message);
    ck_assert_ptr_null(job);
}

const char *assumed_by(const ss_job *job)
{
    return ss_join(ss_test_arena(), &job->assumptions, "\n");
}

const char *ranks_of(const ss_ranks *ranks)
{
    return ss_ranks_describe(ss_test_arena(), ranks);
}
