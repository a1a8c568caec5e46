/* The stages of the search, and one simulation of it. */
#include "common/base/progress.h"
#include "common/findings/trial.h"
#include "common/tune/tuner.h"

static const ss_result *simulate_resized(ss_arena *arena, const ss_tuner *tuner,
                                         const ss_overrides *set)
{
    const ss_job *given = tuner->given->job;
    ss_job *job = NULL;
    ss_result *result = NULL;
    ss_error ignored;
    if (ss_job_read_with(arena, given->source, given->path, set, &job, &ignored) != SS_OK ||
        ss_examine(arena, job, &result, &ignored) != SS_OK)
        return NULL;
    return result;
}

static ss_fix change_of(ss_arena *arena, const ss_remedies *changes)
{
    return changes->count ? ss_remedies_as_fix(arena, changes) : (ss_fix){0};
}

static ss_attempt judge(const ss_result *given, const ss_result *trial, ss_fix change)
{
    const ss_finding *objection = ss_trial_objection(given, trial);
    const ss_job *job = trial->job;
    if (objection)
        return (ss_attempt){.fit = objection->kind == SS_OUT_OF_MEMORY ? SS_SHORT_OF_MEMORY
                                                                       : SS_FAILS_OTHERWISE};
    ss_candidate candidate = {.change = change,
                              .speed = ss_throughput_of(trial),
                              .peak_allocated = trial->predicted->peak_allocated,
                              .peak_reserved = trial->predicted->peak_reserved,
                              .batch = job->train.batch,
                              .global_batch = ss_global_batch(job),
                              .gpus = (uint64_t)job->cluster.nodes * job->cluster.gpus_per_node,
                              .is_tight =
                                  ss_findings_find(&trial->findings, SS_TIGHT_MEMORY) != NULL};
    return (ss_attempt){SS_PASSES, trial->predicted->retries > 0, candidate};
}

ss_attempt ss_attempt_changes(ss_tuner *tuner, const ss_remedies *changes, bool resizes)
{
    ss_progress_report(tuner->stage, tuner->percent, 100);
    tuner->trials++;
    ss_fix change = change_of(tuner->arena, changes);
    ss_arena *scratch = ss_arena_create();
    const ss_result *trial = resizes ? simulate_resized(scratch, tuner, &change.set)
                                     : ss_try(scratch, tuner->given, &change.set);
    ss_attempt attempt =
        trial ? judge(tuner->given, trial, change) : (ss_attempt){.fit = SS_FAILS_OTHERWISE};
    ss_arena_free(scratch);
    return attempt;
}

static void examine_leanest(const ss_tuner *tuner, ss_tuning *tuning)
{
    ss_advice advice = ss_advice_for(tuner->arena, tuner->given);
    ss_setting lean = ss_lean_setting(advice.job, tuner->block_wrapping);
    ss_batching smallest;
    if (ss_find_batching(advice.job, lean.sharding.size, 1, &smallest))
        lean.batching = smallest;
    ss_offer_setting(&advice, tuner, &lean);
    tuning->leanest_change = change_of(tuner->arena, &advice.remedies);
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
    ss_find_largest_batches(&tuner, &tuning);
    tuning.fewest_gpus = ss_find_fewest_gpus(&tuner, &tuning.fastest);
    tuning.trials = tuner.trials;
    if (tuning.fastest.count)
        tuning.assumptions = &ss_try(arena, given, &tuning.fastest.at[0].change.set)->assumptions;
    else
        examine_leanest(&tuner, &tuning);
    return tuning;
}
