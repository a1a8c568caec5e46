/* One rank of a class stands for all: following every rank must give the same outcome. */
#include "tests/unit/exec/made_plan.h"

enum { ROWS = 3, COLUMNS = 4, RANKS = ROWS * COLUMNS, KINDS = 3, PLANS = 300 };

/* The calls are the same whatever `kind` is, but the waits before them are not. */
static void write_program(ss_program *program, uint64_t seed, uint32_t kind)
{
    uint64_t own = seed * KINDS + kind;
    add_op(program, SS_OP_BEGIN_STEP, 0);
    for (int i = 0; i < 3; i++) {
        add_op(program, SS_OP_SLEEP, 0)->seconds = 100.0 * (double)ss_test_random(&own, 8);
        add_call(program, ss_test_random(&seed, 2) ? SS_ALL_REDUCE : SS_BROADCAST, 0,
                 (uint16_t)(1 + ss_test_random(&seed, 2)), 1);
        if (ss_test_random(&own, 2))
            add_op(program, SS_OP_SYNCHRONIZE, 0);
    }
    add_op(program, SS_OP_END_STEP, 0);
}

static ss_plan *mesh_plan(uint64_t seed, bool shares_programs)
{
    ss_arena *arena = ss_test_arena();
    ss_plan *plan = new_plan(RANKS);
    SS_PUSH(arena, plan->comms, ss_comm_strided(arena, "row", COLUMNS, 1, RANKS));
    SS_PUSH(arena, plan->comms, ss_comm_strided(arena, "column", ROWS, COLUMNS, RANKS));
    ss_program *of_kind[KINDS] = {0};
    uint64_t random = seed;
    plan->programs.count = 0;
    for (uint32_t rank = 0; rank < RANKS; rank++) {
        uint32_t kind = ss_test_random(&random, 4) ? 0 : (uint32_t)ss_test_random(&random, KINDS);
        if (!shares_programs || !of_kind[kind]) {
            of_kind[kind] = &plan->programs.at[plan->programs.count++];
            *of_kind[kind] = (ss_program){.rank = rank};
            write_program(of_kind[kind], seed, kind);
        }
        ss_ranks_add(arena, &of_kind[kind]->ranks, rank, rank);
    }
    return with_classes(plan);
}

SS_TEST(classes_give_the_outcome_of_following_every_rank)
{
    int timeouts = 0;
    size_t classes = 0;
    for (uint64_t seed = 0; seed < PLANS; seed++) {
        const ss_plan *shared = mesh_plan(seed, true);
        const ss_outcome *few = predict(shared, (ss_predict_options){0});
        const ss_outcome *all = predict(mesh_plan(seed, false), (ss_predict_options){0});
        ck_assert_msg(few->stall.status == all->stall.status, "seed %d", (int)seed);
        if (!all->stall.status)
            ck_assert_msg(few->step.seconds == all->step.seconds, "seed %d", (int)seed);
        timeouts += all->stall.status == SS_MATCH_TIMEOUT;
        classes += shared->classes.count;
    }
    ck_assert(timeouts > PLANS / 10 && timeouts < PLANS * 9 / 10);
    ck_assert_uint_lt(classes, PLANS * RANKS * 2 / 3);
}

SS_TEST(pipeline_stages_are_classes_at_any_world_size)
{
    enum { WORLD = 1024, STAGES = 2 };
    ss_plan *plan = new_plan(WORLD);
    SS_PUSH(arena, plan->comms, ss_comm_strided(arena, "pipeline", STAGES, WORLD / STAGES, WORLD));
    plan->programs.count = 1;
    ss_ranks_add(arena, &plan->programs.at[0].ranks, 0, WORLD - 1);
    add_call(&plan->programs.at[0], SS_RECV, 0, 1, 0);
    ck_assert_uint_eq(with_classes(plan)->classes.count, STAGES);
    ck_assert_str_eq(ss_ranks_describe(arena, &plan->classes.at[1].ranks), "ranks 512-1023");
}
