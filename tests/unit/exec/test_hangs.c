/* Whether a plan hangs, and who then waits for whom. */
#include "common/base/size.h"
#include "tests/unit/exec/interleaver.h"
#include "tests/unit/exec/made_plan.h"

enum { BATCHES = 4, PLANS_IN_BATCH = 250 };

static bool is_done(const ss_plan *plan, const interleavings *tried, const ss_wait_edge *wait)
{
    return tried->done[wait->rank] >> (wait->call - plan->programs.at[wait->rank].ops.at) & 1;
}

static void assert_chain_holds(const ss_plan *plan, const ss_wait_chain *chain,
                               const interleavings *tried)
{
    ck_assert_uint_gt(chain->waits.count, 0);
    for (size_t i = 0; i < chain->waits.count; i++) {
        const ss_wait_edge *wait = &chain->waits.at[i];
        ck_assert(!is_done(plan, tried, wait));
        ck_assert(ss_comm_holds(ss_comm_of(plan, wait->call), wait->awaited));
        if (i + 1 < chain->waits.count)
            ck_assert_uint_eq(wait->awaited, wait[1].rank);
        else if (chain->cycle_start != SS_NONE)
            ck_assert_uint_eq(wait->awaited, chain->waits.at[chain->cycle_start].rank);
    }
}

SS_TEST_LOOP(random_plans_hang_just_when_every_interleaving_does, BATCHES)
{
    int cycles = 0;
    int dead_ends = 0;
    int saved_by_running_ahead = 0;
    for (uint64_t seed = row * PLANS_IN_BATCH; seed < (row + 1) * PLANS_IN_BATCH; seed++) {
        const ss_plan *plan = random_plan(seed, (plan_shape){.most_ops = 7, .swaps = 4});
        interleavings tried = interleave(plan);
        const ss_outcome *outcome = predict(plan, (ss_predict_options){0});
        ck_assert_msg(tried.some_end != tried.some_hang, "seed %d", (int)seed);
        ck_assert_msg(outcome->stall.status == (tried.some_hang ? SS_MATCH_HANG : SS_MATCH_OK),
                      "seed %d", (int)seed);
        if (tried.some_hang)
            assert_chain_holds(plan, &outcome->stall.chain, &tried);
        cycles += tried.some_hang && outcome->stall.chain.cycle_start != SS_NONE;
        dead_ends += tried.some_hang && outcome->stall.chain.cycle_start == SS_NONE;
        saved_by_running_ahead += tried.some_end && outcome->overlaps_calls;
    }
    ck_assert_int_ge(cycles, PLANS_IN_BATCH / 10);
    ck_assert_int_ge(dead_ends, PLANS_IN_BATCH / 50);
    ck_assert_int_ge(saved_by_running_ahead, PLANS_IN_BATCH / 10);
}

/* Each of two ranks calls on both communicators, in opposite orders and on separate streams. */
static ss_plan *opposite_orders(void (*between)(ss_program *program))
{
    ss_plan *plan = new_plan(2);
    SS_PUSH(ss_test_arena(), plan->comms, ss_comm_strided(ss_test_arena(), "other", 2, 1, 2));
    SS_EACH (program, plan->programs) {
        add_call(program, SS_ALL_REDUCE, 1, (uint16_t)program->rank, 0);
        between(program);
        add_call(program, SS_ALL_REDUCE, 2, (uint16_t)!program->rank, 0);
    }
    return with_classes(plan);
}

static void allocate_gib(ss_program *program, uint64_t gib)
{
    ss_op *alloc = add_op(program, SS_OP_ALLOC, 0);
    alloc->buffers[0] = 0;
    alloc->alloc.bytes = gib * SS_GIB;
    add_op(program, SS_OP_FREE, 0)->buffers[0] = 0;
}

static void allocate_from_the_cache(ss_program *program)
{
    allocate_gib(program, 50);
    allocate_gib(program, 40);
}

static void allocate_after_a_retry(ss_program *program)
{
    allocate_gib(program, 40);
    allocate_gib(program, 50);
}

static void empty_the_cache(ss_program *program)
{
    add_op(program, SS_OP_EMPTY_CACHE, 0);
}

static void fill_the_launch_queue(ss_program *program)
{
    add_op(program, SS_OP_LOOP, 0)->repeat = 1000000000;
    add_kernel(program, 1, 1e-6);
    add_op(program, SS_OP_END_LOOP, 0);
}

static void raise_on_rank_0(ss_program *program)
{
    if (program->rank == 0)
        add_op(program, SS_OP_RAISE, 0);
}

static void raise_on_both(ss_program *program)
{
    add_op(program, SS_OP_RAISE, 0);
}

static const struct {
    void (*between)(ss_program *program);
    bool hangs;
    size_t raisers;
} blockers[] = {
    {allocate_from_the_cache},   {allocate_after_a_retry, true}, /* cudaFree() waits for the GPU */
    {empty_the_cache, true},     {fill_the_launch_queue, true},
    {raise_on_rank_0, false, 1}, {raise_on_both, false, 2},
};

SS_TEST_LOOP(a_host_goes_on_past_a_call_until_something_stops_it, SS_COUNT(blockers))
{
    const ss_outcome *outcome =
        predict(opposite_orders(blockers[row].between), (ss_predict_options){0});
    ck_assert_int_eq(outcome->stall.status, blockers[row].hangs ? SS_MATCH_HANG : SS_MATCH_OK);
    ck_assert_uint_eq(outcome->raised.count, blockers[row].raisers);
    if (blockers[row].hangs) {
        ck_assert_uint_eq(outcome->stall.chain.waits.count, 2);
        ck_assert_uint_eq(outcome->peak_allocated, 0); /* figures end at the call */
    }
}

SS_TEST(a_ring_of_receives_is_shown_whole_at_any_size)
{
    enum { RANKS = 1000 };
    ss_plan *plan = new_plan(RANKS);
    SS_EACH (program, plan->programs) {
        add_call(program, SS_RECV, 0, 0, (program->rank + RANKS - 1) % RANKS);
        add_call(program, SS_SEND, 0, 0, (program->rank + 1) % RANKS);
    }
    const ss_wait_chain *chain = &predict(with_classes(plan), (ss_predict_options){0})->stall.chain;
    ck_assert_uint_eq(chain->waits.count, RANKS);
    ck_assert_int_eq(chain->cycle_start, 0);
    ck_assert_uint_eq(chain->waits.at[0].awaited, RANKS - 1);
}

/* Each rank waits for its neighbour, and goes on to enqueue `kind` for ever. */
static ss_plan *endless_ring(ss_op_kind kind)
{
    enum { RANKS = 100 };
    ss_plan *plan = new_plan(RANKS);
    SS_EACH (program, plan->programs) {
        add_call(program, SS_RECV, 0, 0, (program->rank + RANKS - 1) % RANKS);
        add_op(program, SS_OP_LOOP, 0)->repeat = 1000000000;
        if (kind == SS_OP_CALL)
            add_call(program, SS_SEND, 0, 0, (program->rank + 1) % RANKS);
        add_kernel(program, 0, 1e-6);
        add_op(program, SS_OP_END_LOOP, 0);
    }
    return with_classes(plan);
}

SS_TEST(hosts_stop_running_ahead_once_the_hang_is_certain)
{
    ck_assert_int_eq(predict(endless_ring(SS_OP_CALL), (ss_predict_options){0})->stall.status,
                     SS_MATCH_HANG);
}

SS_TEST(what_waits_behind_calls_is_limited)
{
    ss_outcome *outcome = NULL;
    ss_error err;
    SS_ASSERT_FAILS(ss_predict(arena, endless_ring(SS_OP_COMPUTE), NULL, &outcome, &err), SS_EINPUT,
                    err, "more than 2,000,000 operations wait");
}
