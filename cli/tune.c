#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/command.h"
#include "common/report/tuning.h"
#include "sim/launch.h"
#include "sim/sim.h"

#define CLEAR_LINE "\r\033[K"

static bool is_watched(void)
{
    return isatty(STDERR_FILENO) && !ss_launch_is_mpi() && !ss_equal(getenv("TERM"), "dumb");
}

static void show_progress(const char *stage, unsigned percent, uint64_t trials)
{
    (void)fprintf(stderr, CLEAR_LINE "Finding %s: %u%%, %" PRIu64 " simulated", stage, percent,
                  trials);
}

static void reword(ss_arena *arena, const ss_import *import, ss_fix *change)
{
    if (change->set.count)
        change->title = ss_import_reword_fix(arena, import, change->title, &change->set);
}

static void reword_all(ss_arena *arena, const ss_import *import, ss_tuning *tuning)
{
    ss_candidate *limits[] = {tuning->largest_batch, tuning->largest_given_batch,
                              tuning->fewest_gpus};
    SS_EACH (candidate, tuning->fastest)
        reword(arena, import, &candidate->change);
    for (size_t i = 0; i < SS_COUNT(limits); i++)
        if (limits[i])
            reword(arena, import, &limits[i]->change);
    reword(arena, import, &tuning->leanest_change);
}

static ss_status tune(ss_cli *cli, ss_error *err)
{
    ss_loaded loaded;
    ss_result *given = NULL;
    SS_TRY(ss_cli_load_job(cli, &loaded, err));
    SS_TRY(ss_examine(cli->arena, loaded.job, &ss_sim_backend, (ss_span_sink){0}, &given, err));
    ss_tuning tuning =
        ss_tune(cli->arena, given, &ss_sim_backend, is_watched() ? show_progress : NULL);
    cli->job_fails = !tuning.fastest.count;
    if (cli->job_fails)
        ss_cli_explain(cli->arena, &loaded, given);
    if (is_watched())
        (void)fputs(CLEAR_LINE, stderr);
    reword_all(cli->arena, loaded.import, &tuning);
    if (cli->options.json)
        ss_tuning_write_json(&cli->json, &tuning);
    else
        ss_tuning_write_text(&cli->page, &tuning);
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
