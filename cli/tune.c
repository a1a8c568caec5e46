#include "cli/fixes.h"
#include "cli/progress.h"
#include "common/findings/trial.h"
#include "common/report/tuning.h"

/* The libraries may make more of a change to the files than `set` does, so it is proved too. */
static bool holds_for(const ss_job *job, const ss_result *given, const ss_candidate *candidate)
{
    ss_arena *scratch = ss_arena_create();
    ss_result *result = NULL;
    ss_error unused;
    bool holds = ss_global_batch(job) == candidate->global_batch &&
                 ss_examine(scratch, job, &result, &unused) == SS_OK &&
                 !ss_trial_objection(given, result);
    ss_arena_free(scratch);
    return holds;
}

static void candidate_to_config(ss_arena *arena, const ss_import *import, const ss_result *given,
                                ss_candidate *candidate)
{
    if (!candidate || !candidate->change.set.count)
        return;
    ss_fix *change = &candidate->change;
    ss_file_fix in_files = ss_import_fix_files(arena, import, change->title, &change->set);
    if (in_files.job && holds_for(in_files.job, given, candidate))
        change->title = in_files.title;
}

static void candidates_to_config(ss_arena *arena, const ss_import *import, ss_tuning *tuning)
{
    ss_candidate *limits[] = {tuning->largest_batch, tuning->largest_given_batch,
                              tuning->fewest_gpus};
    SS_EACH (candidate, tuning->fastest)
        candidate_to_config(arena, import, tuning->given, candidate);
    for (size_t i = 0; i < SS_COUNT(limits); i++)
        candidate_to_config(arena, import, tuning->given, limits[i]);
}

static ss_status tune(ss_cli *cli, ss_error *err)
{
    ss_loaded loaded;
    ss_result *given = NULL;

    ss_cli_start_progress(cli);
    SS_TRY(ss_cli_load_job(cli, &loaded, err));
    SS_TRY(ss_examine(cli->arena, loaded.job, &given, err));
    ss_tuning tuning = ss_tune(cli->arena, given, cli->options.files.configs.count != 0);
    cli->job_fails = !tuning.fastest.count;
    if (cli->job_fails)
        ss_cli_add_fixes(cli->arena, &loaded, given);

    candidates_to_config(cli->arena, loaded.import, &tuning);
    if (cli->options.json)
        ss_tuning_write_json(&cli->json, &tuning);
    else
        ss_tuning_write_text(&cli->console, &tuning);
    return SS_OK;
}

const ss_command ss_tune_command = {
    .name = "tune",
    .operands = "JOB",
    .summary = "the fastest settings that fit",
    .help = "Searches strategy, shard size, wrapping, checkpointing, micro-batch and accumulation\n"
            "at the job's global batch, and lists the fastest settings whose whole program passes\n"
            "`check`. Also finds the largest micro-batch and the fewest GPUs. Exit 1 if nothing "
            "fits.\n",
    .groups = SS_TAKES_JOB,
    .run = tune};
