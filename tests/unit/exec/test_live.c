/* Feeding the executor as operations come. */
#include <math.h>

#include "common/exec/live.h"
#include "tests/unit/exec/made_plan.h"

enum { PLANS = 400, MOST_RANKS = 4 };

static bool has_more(const ss_executor *x, const ss_plan *plan, uint32_t rank, size_t next)
{
    return ss_live_host(x, rank) == SS_HOST_RUNS && next <= plan->programs.at[rank].ops.count;
}

/* Loop markers are left out, so a plan of one round is fed as it is. */
static void feed_next(ss_executor *x, const ss_program *program, size_t *next)
{
    size_t place = (*next)++;
    if (place == program->ops.count) {
        ss_live_end(x, program->rank);
        return;
    }
    ss_op passing = program->ops.at[place];
    if (passing.kind != SS_OP_LOOP && passing.kind != SS_OP_END_LOOP)
        ss_live_feed(x, program->rank, &passing);
}

static const ss_outcome *feed_in_any_order(const ss_plan *plan, uint64_t random, bool *hung_out)
{
    ss_executor *x = ss_live_open(ss_test_arena(), plan, NULL);
    size_t next[MOST_RANKS] = {0};
    for (*hung_out = false;;) {
        uint32_t running[MOST_RANKS];
        uint32_t count = 0;
        for (uint32_t rank = 0; rank < plan->programs.count; rank++)
            if (has_more(x, plan, rank, next[rank]))
                running[count++] = rank;
        *hung_out |= ss_live_hangs(x);
        if (!count)
            return ss_live_close(x);
        uint32_t rank = running[ss_test_random(&random, count)];
        for (uint64_t i = 1 + ss_test_random(&random, 8);
             i-- && has_more(x, plan, rank, next[rank]);)
            feed_next(x, &plan->programs.at[rank], &next[rank]);
    }
}

SS_TEST(any_order_of_feeding_gives_the_predicted_outcome)
{
    ss_constants constants = ss_fitted_constants();
    constants.kernel_slowdown = 0;
    int hangs = 0;
    for (uint64_t seed = 0; seed < PLANS; seed++) {
        const ss_plan *plan = random_plan(seed, (plan_shape){20, seed % 8, .rounds = 1});
        const ss_outcome *whole = predict(plan, (ss_predict_options){.constants = &constants});
        for (uint64_t order = 0; order < 3; order++) {
            bool hung = false;
            const ss_outcome *fed = feed_in_any_order(plan, order, &hung);
            ck_assert_msg(fed->stall.status == whole->stall.status && fed->calls == whole->calls &&
                              fed->stall.seq == whole->stall.seq &&
                              hung == (whole->stall.status != 0),
                          "seed %d", (int)seed);
            ck_assert_msg(hung || (fed->step.seconds == whole->step.seconds &&
                                   fed->peak_reserved == whole->peak_reserved),
                          "seed %d", (int)seed);
        }
        hangs += whole->stall.status != 0;
    }
    ck_assert(hangs > PLANS / 10 && hangs < PLANS * 9 / 10);
}

static void sleep_for(ss_executor *x, uint32_t rank, double seconds)
{
    ss_live_feed(x, rank, &(ss_op){.kind = SS_OP_SLEEP, .seconds = seconds});
}

SS_TEST(an_event_is_queried_by_the_simulated_clock)
{
    ss_executor *x = ss_live_open(arena, with_classes(new_plan(2)), NULL);
    ss_program made = {0};
    ss_op call = *add_call(&made, SS_ALL_REDUCE, 1, 0, 0);
    ck_assert_int_eq(ss_live_query(x, 0, 7), SS_EVENT_DONE); /* never recorded */
    ss_live_feed(x, 0, &call);
    ss_live_feed(x, 0, &(ss_op){.kind = SS_OP_RECORD, .stream = 1, .event = 7});
    sleep_for(x, 0, 1);
    ck_assert_int_eq(ss_live_query(x, 0, 7), SS_EVENT_UNKNOWN);
    sleep_for(x, 1, 2);
    ck_assert_int_eq(ss_live_query(x, 0, 7), SS_EVENT_NOT_READY);
    ck_assert(isnan(ss_live_event_seconds(x, 0, 7)));
    ss_live_feed(x, 1, &call);
    ck_assert_int_eq(ss_live_query(x, 0, 7), SS_EVENT_NOT_READY);
    ck_assert_double_eq_tol(ss_live_event_seconds(x, 0, 7), 2, 1e-3);
    sleep_for(x, 0, 1.1);
    ck_assert_int_eq(ss_live_query(x, 0, 7), SS_EVENT_DONE);
    ck_assert(!ss_live_close(x)->stall.status);
}
