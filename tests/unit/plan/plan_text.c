#include "tests/unit/plan/plan_text.h"

#include <stdlib.h>

#include "common/plan/file/read.h"

#define NAME "plan.yaml"

ss_status try_plan(const char *text, ss_plan **plan_out, ss_error *err)
{
    ss_arena *scratch = ss_arena_create();
    ss_node *root = NULL;
    ss_status status = ss_parse_yaml(scratch, NAME, text, &root, err);
    if (status == SS_OK)
        status = ss_plan_read_from(ss_test_arena(), (ss_plan_source){NAME, root}, plan_out, err);
    ss_arena_free(scratch);
    return status;
}

const ss_plan *plan_from(const char *text)
{
    ss_plan *plan = NULL;
    ss_error err;
    SS_ASSERT_OK(try_plan(text, &plan, &err), err);
    return plan;
}

ss_status try_streamed_plan(const char *text, size_t length, ss_plan **plan_out, ss_error *err)
{
    FILE *file = fmemopen((char *)text, length, "r");
    ck_assert_ptr_nonnull(file);
    ss_status status = ss_plan_read_from(ss_test_arena(),
                                         (ss_plan_source){NAME, NULL, file, length}, plan_out, err);
    ck_assert_int_eq(fclose(file), 0);
    return status;
}

const char *text_of(const ss_plan *plan)
{
    char *bytes = NULL;
    size_t length = 0;
    FILE *file = open_memstream(&bytes, &length);
    ck_assert_ptr_nonnull(file);
    ss_plan_write(file, plan);
    ck_assert_int_eq(fclose(file), 0);
    const char *text = ss_copy_string(ss_test_arena(), bytes, length);
    free(bytes);
    return text;
}
