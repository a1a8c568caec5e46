#include <string.h>

#include "cli/catalogue.h"
#include "cli/fixes.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/runner.h"
#include "common/base/progress.h"
#include "common/report/expect.h"
#include "common/report/json.h"
#include "common/report/replay.h"

typedef SS_VEC(ss_loaded) loaded_jobs;

/* All are read before any runs, so that a typing error shows at once. */
static ss_status load_all(ss_cli *cli, loaded_jobs *jobs, ss_error *err)
{
    ss_strings files = {0};
    SS_TRY(ss_list_scenarios(cli->arena, &cli->options.operands, &files, err));
    SS_EACH (file, files) {
        ss_job_files named = {.scenario = *file, .overrides = cli->options.files.overrides};
        ss_job *job = NULL;
        const ss_import *import = NULL;
        SS_TRY(ss_cli_refuse_plan(cli, *file, err));
        SS_TRY(ss_import_job(cli->arena, &named, &job, &import, err));
        SS_PUSH(cli->arena, *jobs, (ss_loaded){job, import});
    }
    return SS_OK;
}

/* Why the actual GPUs cannot stand for the job's; or NULL. */
static const char *unsuited(ss_arena *arena, const ss_runner *runner, const ss_job *job)
{
    ss_error refusal;
    if (!runner->device_name)
        return NULL;
    if (ss_runner_admit(runner, &(ss_loaded){.job = job}, &refusal) != SS_OK)
        return ss_format(arena, "%s", refusal.message);
    if (ss_gpu_find(runner->device_name) != job->cluster.gpu)
        return ss_format(arena, "it needs the %s, and this is the %s", job->cluster.gpu->name,
                         runner->device_name);
    return NULL;
}

static const char *share_text(ss_arena *arena, const ss_peers *peers, const char *text)
{
    uint64_t length = text ? strlen(text) : 0;
    peers->broadcast(&length, sizeof length, 0);
    char *copy = text ? ss_copy_string(arena, text, length) : SS_NEW(arena, char, length + 1);
    peers->broadcast(copy, length, 0);
    return copy;
}

/* The first process alone looks for fixes, and tells the others its best. */
static ss_overrides share_first_fix(ss_arena *arena, const ss_peers *peers, const ss_result *result)
{
    const ss_finding *lead = result->findings.at;
    const ss_overrides *mine = lead && lead->fixes.count ? &lead->fixes.at[0].set : NULL;
    uint64_t count = mine ? mine->count : 0;
    ss_overrides set = {0};
    peers->broadcast(&count, sizeof count, 0);
    for (size_t i = 0; i < count; i++) {
        const char *key = share_text(arena, peers, mine ? mine->at[i].key : NULL);
        const char *value = share_text(arena, peers, mine ? mine->at[i].value : NULL);
        SS_PUSH(arena, set, (ss_override){key, value});
    }
    return set;
}

static ss_status run_first_fix(ss_arena *arena, const ss_runner *runner, ss_replayed *replayed,
                               ss_error *err)
{
    const ss_peers *peers = runner->options.peers;
    const ss_job *job = replayed->result->job;
    ss_overrides set = share_first_fix(arena, peers, replayed->result);
    ss_job *fixed = NULL;
    ss_result *fixed_result = NULL;
    if (!set.count)
        return SS_OK;
    SS_TRY(ss_peers_agree(peers, ss_job_read_with(arena, job->source, job->path, &set, &fixed, err),
                          err));
    SS_INVARIANT(fixed);
    if (unsuited(arena, runner, fixed))
        return SS_OK;
    SS_TRY(ss_runner_run(runner, arena, &(ss_loaded){.job = fixed}, &fixed_result, err));
    replayed->fixed_result = fixed_result;
    return SS_OK;
}

static void judge(ss_arena *arena, ss_replayed *replayed)
{
    const ss_result *fixed_result = replayed->fixed_result;
    replayed->reasons = ss_expect_differences(arena, replayed->result);
    if (fixed_result && ss_has_error(&fixed_result->findings))
        SS_PUSH(arena, replayed->reasons,
                ss_format(arena, "with the fix, %s", fixed_result->findings.at[0].summary));
    replayed->status = replayed->reasons.count ? SS_DIFFERS : SS_REPRODUCED;
}

static ss_status replay_one(ss_arena *arena, const ss_runner *runner, const ss_loaded *loaded,
                            ss_replayed *replayed, ss_error *err)
{
    const char *obstacle = unsuited(arena, runner, loaded->job);
    bool leads = runner->options.peers->index == 0;
    ss_result *result = NULL;
    *replayed = (ss_replayed){.file = loaded->job->path, .job = loaded->job, .status = SS_SKIPPED};
    if (obstacle) {
        SS_PUSH(arena, replayed->reasons, obstacle);
        return SS_OK;
    }
    SS_TRY(ss_runner_run(runner, arena, loaded, &result, err));
    if (leads)
        ss_cli_add_fixes(arena, loaded, result);
    replayed->result = result;
    SS_TRY(run_first_fix(arena, runner, replayed, err));
    if (leads)
        judge(arena, replayed);
    return SS_OK;
}

static ss_status replay_and_report(ss_cli *cli, const ss_runner *runner, const ss_loaded *loaded,
                                   size_t *counts, ss_error *err)
{
    ss_arena *arena = ss_arena_create();
    ss_replayed replayed;
    ss_status status = replay_one(arena, runner, loaded, &replayed, err);
    if (status == SS_OK && cli->peers->index == 0) {
        counts[replayed.status]++;
        if (cli->options.json)
            ss_replayed_write_json(&cli->json, &replayed);
        else
            ss_replayed_write_text(&cli->console, &replayed);
        status = ss_cli_flush(cli, err);
    }
    ss_arena_free(arena);
    return ss_peers_agree(cli->peers, status, err);
}

static ss_status require_one_list(const ss_peers *peers, size_t count, ss_error *err)
{
    if (ss_peers_concur(peers, count))
        return SS_OK;
    return ss_fail(err, SS_EINPUT,
                   "the processes found different scenarios; give every host the same files");
}

static ss_status replay(ss_cli *cli, ss_error *err)
{
    loaded_jobs jobs = {0};
    size_t counts[SS_REPLAY_STATUSES] = {0};
    ss_runner runner;
    ss_cli_start_progress(cli);
    SS_TRY(ss_peers_agree(cli->peers, load_all(cli, &jobs, err), err));
    SS_TRY(require_one_list(cli->peers, jobs.count, err));
    SS_TRY(ss_runner_open(cli, &runner, err));
    if (cli->options.json) {
        ss_json_begin_object(&cli->json, NULL);
        ss_json_count(&cli->json, "format", SS_RESULT_FORMAT);
        ss_json_begin_array(&cli->json, "scenarios");
    }
    for (size_t i = 0; i < jobs.count; i++) {
        ss_progress_report("scenarios", i, jobs.count);
        SS_TRY(replay_and_report(cli, &runner, &jobs.at[i], counts, err));
    }
    if (cli->options.json) {
        ss_json_end_array(&cli->json);
        ss_json_end_object(&cli->json);
    } else {
        ss_replay_write_total(&cli->console, counts);
    }
    cli->job_fails = counts[SS_DIFFERS] != 0;
    return SS_OK;
}

const ss_command ss_replay_command = {
    .name = "replay",
    .operands = "[FILE|DIR]...",
    .summary = "run scenarios, compare with what they expect, and prove a fix; under mpirun",
    .help = "Runs each scenario with its payload, compares the result with its `expect`, and runs\n"
            "the first fix to its end. Without operands it takes the scenarios that came with\n"
            "shardsim. Exit 1 if any differs.\n",
    .groups = SS_TAKES_SET | SS_TAKES_OUTPUT | SS_TAKES_BACKEND,
    .uses_all_processes = true,
    .run = replay};
