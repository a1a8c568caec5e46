/* `repeat` is planned as a loop, which must be the same job as its actions written out. */
#include "tests/unit/exec/small_job.h"
#include "tests/unit/planner/random_job.h"

enum { BATCHES = 4, JOBS_IN_BATCH = 20, ROUNDS = 7 };

static const char *const repeated[] = {"step", "eval", "save_model", "step"};

static const ss_result *with_program(const char *scenario, bool loops)
{
    ss_text program = {.arena = ss_test_arena()};
    ss_text_put(&program, "program=[");
    for (size_t i = 0; i < SS_COUNT(repeated); i++)
        for (int round = 0; round < (loops ? 1 : ROUNDS); round++)
            ss_text_printf(&program, "%s: {repeat: %d}, ", repeated[i], loops ? ROUNDS : 1);
    ss_text_put(&program, "]");
    return examine(scenario, ss_text_string(&program));
}

static void assert_same_prediction(const ss_outcome *looped, const ss_outcome *unrolled)
{
    ck_assert_uint_eq(looped->calls, unrolled->calls);
    ck_assert_uint_eq(looped->peak_allocated, unrolled->peak_allocated);
    ck_assert_uint_eq(looped->peak_reserved, unrolled->peak_reserved);
    ck_assert_uint_eq(looped->host_peak, unrolled->host_peak);
    ck_assert_double_eq_tol(looped->step.seconds / unrolled->step.seconds, 1, 1e-9);
}

SS_TEST_LOOP(a_looped_program_equals_the_unrolled_one, BATCHES)
{
    int compared = 0;
    for (uint64_t seed = row * JOBS_IN_BATCH; seed < (row + 1) * JOBS_IN_BATCH; seed++) {
        const char *scenario = random_scenario(seed);
        const ss_result *looped = with_program(scenario, true);
        const ss_result *unrolled = with_program(scenario, false);
        ck_assert_msg(ss_has_error(&looped->findings) == ss_has_error(&unrolled->findings), "%s",
                      scenario);
        if (ss_has_error(&looped->findings))
            continue;
        compared++;
        ck_assert_uint_lt(looped->plan->programs.at[0].ops.count,
                          unrolled->plan->programs.at[0].ops.count);
        assert_same_prediction(looped->predicted, unrolled->predicted);
        const ss_payload_result *one = verified_payload(looped, 4096);
        const ss_payload_result *other = verified_payload(unrolled, 4096);
        ck_assert_msg(one->digest == other->digest && one->bytes_moved == other->bytes_moved, "%s",
                      scenario);
    }
    ck_assert_int_ge(compared, JOBS_IN_BATCH / 2);
}
