/* Which ranks share a program. */
#include "common/planner/build.h"
#include "common/planner/classes.h"
#include "tests/unit/job/scenario.h"
#include "tests/unit/planner/planned.h"
#include "tests/unit/planner/random_job.h"

enum { BATCHES = 4, JOBS_PER_BATCH = 30 };

static const ss_plan *plan_of(const ss_job *job)
{
    ss_model *model = NULL;
    ss_plan *plan = NULL;
    ss_error err;
    SS_ASSERT_OK(ss_model_build(ss_test_arena(), job, &model, &err), err);
    SS_ASSERT_OK(ss_plan_build(ss_test_arena(), job, model, &plan, &err), err);
    return plan;
}

static const char *programs_of(const char *settings)
{
    ss_strings sets = {0};
    const ss_plan *plan = plan_of(read_job(SMALL_JOB, settings));
    SS_EACH (program, plan->programs)
        SS_PUSH(ss_test_arena(), sets, ss_ranks_describe(ss_test_arena(), &program->ranks));
    return ss_join(ss_test_arena(), &sets, "; ");
}

static const struct {
    const char *settings, *programs;
} partitions[] = {
    {"cluster={nodes: 2048, gpus_per_node: 8}", "ranks 0-16383"},
    {"model.init=rank0", "rank 0; ranks 1-3"},
    {"model.init=local_rank0", "ranks 0, 2; ranks 1, 3"},
    {"program=[{barrier: {ranks: [1, 2]}}]", "ranks 0, 3; ranks 1-2"},
    {"program=[{save_model: {rank0_only: true}}]", "rank 0; ranks 1-3"},
    {"program=[{save_model: {rank0_only: true}}]\nparallel.strategy=hybrid_shard",
     "ranks 0, 2; ranks 1, 3"},
    /* Nothing is sharded, so rank0_only changes nothing. */
    {"program=[{save_model: {rank0_only: true}}]\nparallel.strategy=no_shard", "ranks 0-3"},
    /* A node's first GPU gets a copy for each of the node's ranks that loads. */
    {"program=[{load_model: {to: gpu0, ranks: [0, 1, 2]}}]", "rank 0; rank 1; rank 2; rank 3"},
    {"program=[{load_model: {to: gpu0}}]", "ranks 0, 2; ranks 1, 3"},
};

SS_TEST_LOOP(ranks_part_only_where_the_script_tells_them_apart, SS_COUNT(partitions))
{
    ck_assert_str_eq(programs_of(partitions[row].settings), partitions[row].programs);
}

SS_TEST(a_new_dimension_needs_no_rule_of_its_own)
{
    ss_mesh mesh = {.world = {"world", 12, 1}};
    ss_mesh_dim stage = {"pipeline", 3, 2};
    ss_rank_class ranks = {.arena = arena, .mesh = &mesh};
    ss_ranks_add(arena, &ranks.members, 2, 11);
    ck_assert(!ss_rank_is_first(&ranks, stage));
    ck_assert_str_eq(ss_ranks_describe(arena, &ranks.members), "ranks 2-5, 8-11");
    ck_assert(ss_rank_is_before(&ranks, stage, 2));
    ck_assert_str_eq(ss_ranks_describe(arena, &ranks.members), "ranks 2-3, 8-9");
    ck_assert_uint_eq(ss_least_coordinate(&ranks, stage), 1);
}

/* The job, and after it a wait on each rank alone, so that each is planned for itself. */
static const ss_job *with_ranks_apart(const ss_job *job)
{
    ss_arena *arena = ss_test_arena();
    ss_job *apart = SS_NEW(arena, ss_job, 1);
    *apart = *job;
    memset(&apart->program, 0, sizeof apart->program);
    SS_EACH (action, job->program)
        SS_PUSH(arena, apart->program, *action);
    for (uint32_t rank = 0; rank < job->world_size; rank++) {
        ss_action wait = {.kind = SS_ACTION_WAIT, .repeat = 1};
        ss_ranks_add(arena, &wait.ranks, rank, rank);
        SS_PUSH(arena, apart->program, wait);
    }
    return apart;
}

static bool starts_with(const ss_program *program, const ss_program *start)
{
    for (size_t i = 0; i < start->ops.count; i++) {
        if (i == program->ops.count)
            return false;
        const ss_op *a = &program->ops.at[i];
        const ss_op *b = &start->ops.at[i];
        if (a->kind != b->kind || a->device != b->device ||
            (a->kind == SS_OP_ALLOC && a->alloc.bytes != b->alloc.bytes) ||
            (a->kind == SS_OP_FILL && a->work.placeholder != b->work.placeholder) ||
            (a->kind == SS_OP_CALL && a->call.numel_in != b->call.numel_in))
            return false;
    }
    return true;
}

SS_TEST_LOOP(a_shared_program_is_what_each_rank_would_get_alone, BATCHES)
{
    size_t shared = 0;
    for (size_t i = 0; i < JOBS_PER_BATCH; i++) {
        const char *scenario = random_scenario(row * JOBS_PER_BATCH + i);
        const ss_job *job = read_job(scenario, NULL);
        const ss_plan *together = plan_of(job);
        const ss_plan *apart = plan_of(with_ranks_apart(job));
        shared += together->programs.count < apart->programs.count;
        for (uint32_t rank = 0; rank < job->world_size; rank++)
            ck_assert_msg(
                starts_with(ss_plan_program(apart, rank), ss_plan_program(together, rank)),
                "rank %u differs in\n%s", rank, scenario);
    }
    ck_assert_uint_ge(shared, JOBS_PER_BATCH / 3);
}
