/* A job with a second, frozen model, as DPO's reference is. */
#include "common/plan/cursor.h"
#include "tests/unit/job/scenario.h"
#include "tests/unit/planner/planned.h"

#define STEPS 5
#define UNITS 4 /* the root and three layers */
#define REFERENCE "ref_model"

/* Its weights are far larger than the allocator's rounding. */
#define WIDE                                                                                       \
    "model.config.hidden_size=256\nmodel.config.intermediate_size=512\n"                           \
    "model.config.vocab_size=512\ntrain.seq_len=8\nprogram=[{step: {repeat: 5}}, empty_cache]"

static const ss_result *examine_pair(const char *settings, const char *layers)
{
    ss_arena *arena = ss_test_arena();
    ss_job *job = (ss_job *)read_job(SMALL_JOB, settings);
    ss_job_add_frozen_copy(arena, job, REFERENCE);
    if (layers) {
        const char *other = ss_format(arena, "model.config.num_hidden_layers=%s", layers);
        job->models.at[1].config = ss_trained_model(read_job(SMALL_JOB, other))->config;
    }
    ss_result *result = NULL;
    ss_error err;
    SS_ASSERT_OK(ss_examine(arena, job, &result, &err), err);
    return result;
}

static uint64_t calls_for(const ss_plan *plan, const char *label)
{
    ss_cursor cursor = {.program = &plan->programs.at[0]};
    uint64_t count = 0;
    for (const ss_op *op = ss_cursor_next(&cursor); op; op = ss_cursor_next(&cursor))
        count += op->kind == SS_OP_CALL && ss_equal(ss_origin_of(plan, op)->label, label);
    return count;
}

static uint64_t bytes_at_end(const ss_result *result, ss_use use)
{
    return result->predicted->sections[2].peak.by_use[use];
}

static const struct {
    const char *api;
    uint32_t shards;
    uint64_t more_gathers; /* the root is gathered once, as no backward ever reshards it */
} engines[] = {
    {"fsdp1", 4, (UNITS - 1) * STEPS + 1},
    {"fsdp2", 4, (UNITS - 1) * STEPS + 1},
    {"ddp", 1, 0},
};

SS_TEST_LOOP(a_frozen_model_adds_its_weights_and_its_gathers, SS_COUNT(engines))
{
    const char *settings = ss_format(arena, WIDE "\nparallel.api=%s", engines[row].api);
    const ss_result *alone = examine(SMALL_JOB, settings);
    const ss_result *pair = examine_pair(settings, NULL);
    ck_assert_uint_eq(pair->findings.count, 0);

    ck_assert_uint_eq(count_collectives(pair->plan, 0, SS_ALL_GATHER),
                      count_collectives(alone->plan, 0, SS_ALL_GATHER) + engines[row].more_gathers);
    ck_assert_uint_eq(calls_for(pair->plan, "the forward of " REFERENCE ".model.layers.1"),
                      engines[row].more_gathers ? STEPS : 0);
    for (ss_collective type = SS_REDUCE_SCATTER; type <= SS_BROADCAST; type++)
        ck_assert_uint_eq(count_collectives(pair->plan, 0, type),
                          count_collectives(alone->plan, 0, type));

    uint64_t shard = 4 * alone->model->parameter_count / engines[row].shards;
    uint64_t root = engines[row].more_gathers
                        ? 4 * alone->plan->programs.at[0].annotation->units->list.at[0].numel
                        : 0;
    double added =
        (double)(bytes_at_end(pair, SS_USE_PARAMETERS) - bytes_at_end(alone, SS_USE_PARAMETERS));
    ck_assert_double_eq_tol(added / (double)(shard + root), 1, 0.01);
    ck_assert_uint_eq(bytes_at_end(pair, SS_USE_OPTIMIZER), bytes_at_end(alone, SS_USE_OPTIMIZER));
    ck_assert_double_gt(pair->predicted->step.seconds, alone->predicted->step.seconds);
}

SS_TEST_LOOP(the_trained_model_s_payload_verifies_beside_a_larger_one, SS_COUNT(engines))
{
    const ss_result *pair =
        examine_pair(ss_format(arena, "parallel.api=%s\nprogram=[step, eval, save_model, step]",
                               engines[row].api),
                     "7");
    ck_assert_uint_eq(pair->findings.count, 0);
    ck_assert_pstr_eq(flaw_of(pair), NULL);
    ck_assert_uint_eq(pair->plan->programs.at[0].annotation[1].units->list.count,
                      engines[row].more_gathers ? 8 : 1);
}

SS_TEST(a_frozen_model_that_does_not_fit_is_named)
{
    const ss_result *pair = examine_pair("cluster.gpu_memory=3GiB", NULL);
    ck_assert_uint_eq(pair->findings.count, 0);
    ss_job *job = (ss_job *)pair->job;
    job->models.at[1].config =
        ss_trained_model(read_job(SMALL_JOB, "model.config.intermediate_size=100000000"))->config;
    ss_result *result = NULL;
    ss_error err;
    SS_ASSERT_OK(ss_examine(arena, job, &result, &err), err);
    const ss_finding *finding = ss_findings_find(&result->findings, SS_OUT_OF_MEMORY);
    ck_assert_ptr_nonnull(finding);
    SS_ASSERT_CONTAINS(ss_format(arena, "%s %s", finding->summary, finding->cause), REFERENCE);
}

SS_TEST(what_wrapping_a_frozen_model_raises_is_a_finding)
{
    ss_job *job = (ss_job *)read_job(SMALL_JOB, NULL);
    ss_job_add_frozen_copy(arena, job, REFERENCE);
    job->models.at[1].config =
        ss_trained_model(read_job(SMALL_JOB, "model.config.model_type=mistral\n"
                                             "model.config.num_key_value_heads=2"))
            ->config;
    ss_result *result = NULL;
    ss_error err;
    SS_ASSERT_OK(ss_examine(arena, job, &result, &err), err);
    const ss_finding *finding = ss_findings_find(&result->findings, SS_INVALID_CONFIG);
    ck_assert_ptr_nonnull(finding);
    SS_ASSERT_CONTAINS(finding->summary, "LlamaDecoderLayer");
    SS_ASSERT_CONTAINS(finding->cause, "MistralDecoderLayer");
}
