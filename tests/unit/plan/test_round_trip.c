/* What the planner makes comes back from its file unchanged. */
#include "common/exec/execute.h"
#include "tests/unit/plan/plan_text.h"
#include "tests/unit/planner/planned.h"
#include "tests/unit/planner/random_job.h"

enum { BATCHES = 4, JOBS_PER_BATCH = 25 };

/* Less what the file leaves out, and the numbers that its reader gives anew. */
static ss_op as_kept(const ss_op *op)
{
    ss_op kept;
    memcpy(&kept, op, sizeof kept);
    for (int i = 0; i < SS_OP_BUFFERS; i++)
        kept.buffers[i] = op->buffers[i] != SS_NONE;
    if (op->kind == SS_OP_RECORD || op->kind == SS_OP_WAIT || op->kind == SS_OP_HOST_WAIT)
        kept.event = 0;
    if (op->kind == SS_OP_ALLOC) {
        kept.alloc.whole = kept.alloc.is_total = false;
        kept.alloc.layout = SS_NONE;
    }
    if (op->kind == SS_OP_READ)
        kept.file.on_all_ranks = false;
    return kept;
}

/* The planner and the reader both clear an operation's padding. */
static bool are_alike(const ss_op *a, const ss_op *b)
{
    ss_op kept[] = {as_kept(a), as_kept(b)};
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-*) */
    return memcmp(&kept[0], &kept[1], sizeof(ss_op)) == 0;
}

static void compare_ops(const ss_plan *made, const ss_plan *read, const char *scenario)
{
    ck_assert_uint_eq(read->programs.count, made->programs.count);
    for (size_t i = 0; i < made->programs.count; i++) {
        const ss_program *one = &made->programs.at[i];
        const ss_program *other = &read->programs.at[i];
        size_t alike = 0;
        ck_assert_uint_eq(other->ops.count, one->ops.count);
        while (alike < one->ops.count && are_alike(&one->ops.at[alike], &other->ops.at[alike]))
            alike++;
        ck_assert_msg(alike == one->ops.count, "operation %zu, of kind %d, differs in\n%s", alike,
                      one->ops.at[alike % one->ops.count].kind, scenario);
    }
}

static void compare_predictions(const ss_outcome *made, const ss_plan *read)
{
    ss_outcome *outcome = NULL;
    ss_error err;
    SS_ASSERT_OK(ss_predict(ss_test_arena(), read, NULL, &outcome, &err), err);
    ck_assert_int_eq(outcome->stall.status, made->stall.status);
    ck_assert_uint_eq(outcome->raised.count, made->raised.count);
    ck_assert_uint_eq(outcome->peak_allocated, made->peak_allocated);
    ck_assert_uint_eq(outcome->peak_reserved, made->peak_reserved);
    ck_assert_uint_eq(outcome->host_peak, made->host_peak);
    ck_assert_mem_eq(&outcome->step, &made->step, sizeof made->step);
}

SS_TEST_LOOP(random_jobs_keep_their_operations_memory_and_time, BATCHES)
{
    for (size_t i = 0; i < JOBS_PER_BATCH; i++) {
        const char *scenario = random_scenario(row * JOBS_PER_BATCH + i);
        const ss_result *result = examine(scenario, NULL);
        const char *text = text_of(result->plan);
        ss_plan *read = NULL;
        ss_error err;
        ck_assert_msg(try_streamed_plan(text, strlen(text), &read, &err) == SS_OK, "%s, in\n%s",
                      err.message, scenario);
        compare_ops(result->plan, read, scenario);
        compare_predictions(result->predicted, read);
    }
}
