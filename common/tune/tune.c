/* The stages of the search. */
#include "common/tune/tune.h"

#include "common/findings/trial.h"
#include "common/fixes/batch.h"
#include "common/tune/attempt.h"
#include "common/tune/fastest.h"
#include "common/tune/limits.h"
#include "common/tune/space.h"

static void examine_leanest(const ss_tuner *tuner, ss_tuning *tuning)
{
    ss_advice advice = ss_advice_for(tuner->arena, tuner->given);
    ss_trial_settings lean = ss_lean_setting(advice.job, tuner->block_wrapping);
    ss_batching smallest;
    if (ss_find_batching(advice.job, lean.sharding.size, 1, &smallest))
        lean.batching = smallest;
    ss_offer_setting(&advice, tuner, &lean);
    tuning->leanest_change = ss_change_of(tuner->arena, &advice.remedies);
    tuning->leanest = ss_try(tuner->arena, tuner->given, &tuning->leanest_change.set);
}

ss_tuning ss_tune(ss_arena *arena, const ss_result *given, bool by_libraries)
{
    ss_tuner tuner = {.arena = arena,
                      .given = given,
                      .lacks_selective =
                          by_libraries && given->job->train.checkpointing != SS_RECOMPUTE_SELECTIVE,
                      .keeps_no_sync =
                          by_libraries && given->job->train.no_sync &&
                          ss_rule_holds(&given->job->releases, SS_HF_TRAINER_ALWAYS_DEFERS_SYNC)};
    ss_tuning tuning = {.given = given, .assumptions = &given->assumptions};
    ss_list_settings(&tuner);
    tuning.fastest = ss_find_fastest(&tuner);
    ss_end_stage(&tuner);
    ss_find_largest_batches(&tuner, &tuning);
    ss_end_stage(&tuner);
    tuning.fewest_gpus = ss_find_fewest_gpus(&tuner, &tuning.fastest);
    ss_end_stage(&tuner);
    tuning.trials = tuner.trials;
    if (tuning.fastest.count)
        tuning.assumptions = &ss_try(arena, given, &tuning.fastest.at[0].change.set)->assumptions;
    else
        examine_leanest(&tuner, &tuning);
    return tuning;
}
