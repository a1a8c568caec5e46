#include "cli/job.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/save_plan.h"
#include "common/report/schedule.h"

static ss_status build(ss_arena *arena, ss_loaded *loaded, ss_error *err)
{

    ss_plan *built = NULL;
    SS_TRY(ss_plan_job(arena, loaded->job, &built, err));
    loaded->plan = built;
    return SS_OK;
}

/* Whoever only wants the plan saved is not refused for a listing that would be too long. */
static ss_status choose_ranks(const ss_cli *cli, const ss_plan *plan, ss_ranks *ranks,
                              ss_error *err)
{
    bool is_optional = cli->options.save_plan && !ranks->count;
    if (!ranks->count)
        ss_ranks_add(cli->arena, ranks, 0, plan->machine.world_size - 1);
    ss_status status = ss_schedule_check_length(plan, ranks, cli->options.json, err);
    if (status != SS_OK)
        ranks->count = 0;
    return is_optional ? SS_OK : status;
}

static ss_status plan(ss_cli *cli, ss_error *err)
{
    ss_loaded loaded;
    ss_ranks ranks = {0};
    ss_cli_start_progress(cli);
    SS_TRY(ss_cli_load(cli, &loaded, err));
    SS_TRY(ss_cli_read_ranks(cli, ss_loaded_world_size(&loaded), &ranks, err));
    if (loaded.job)
        SS_TRY(build(cli->arena, &loaded, err));
    SS_TRY(choose_ranks(cli, loaded.plan, &ranks, err));
    if (cli->options.json)
        ss_schedule_write_json(&cli->json, loaded.plan, &ranks);
    else
        ss_schedule_write_text(&cli->console, loaded.plan, &ranks);
    return ss_cli_show_despite(cli, ss_cli_save_plan(cli, loaded.plan, err), err);
}

const ss_command ss_plan_command = {
    .name = "plan",
    .operands = "JOB",
    .summary = "units, shards and each rank's collectives",
    .help = "Lists the units and the collectives that each rank would issue, in order, whether\n"
            "or not the job fails.\n",
    .groups = SS_TAKES_JOB | SS_TAKES_RANKS | SS_TAKES_SAVE_PLAN,
    .takes_plan = true,
    .run = plan};
