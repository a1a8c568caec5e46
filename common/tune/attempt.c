#include "common/tune/attempt.h"

#include "common/base/progress.h"
#include "common/findings/trial.h"
#include "common/fixes/search.h"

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

ss_fix ss_change_of(ss_arena *arena, const ss_remedies *changes)
{
    return changes->count ? ss_remedies_as_fix(arena, changes) : (ss_fix){0};
}

static ss_attempt judge(const ss_result *given, const ss_result *trial, ss_fix change)
{
    const ss_finding *objection = ss_trial_objection(given, trial);
    const ss_job *job = trial->job;
    if (objection)
        return (ss_attempt){.status = objection->kind == SS_OUT_OF_MEMORY ? SS_FAILS_BY_OOM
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
    ss_progress_report(tuner->stage, ss_min(tuner->percent, 99), 100);
    tuner->trials++;
    ss_fix change = ss_change_of(tuner->arena, changes);
    ss_arena *scratch = ss_arena_create();
    const ss_result *trial = resizes ? simulate_resized(scratch, tuner, &change.set)
                                     : ss_try(scratch, tuner->given, &change.set);
    ss_attempt attempt =
        trial ? judge(tuner->given, trial, change) : (ss_attempt){.status = SS_FAILS_OTHERWISE};
    ss_arena_free(scratch);
    return attempt;
}

void ss_end_stage(ss_tuner *tuner)
{
    ss_progress_report(tuner->stage, 100, 100);
    tuner->percent = 0;
}
