#include "cli/command.h"
#include "common/planner/build.h"
#include "common/report/schedule.h"

static ss_status plan(ss_cli *cli, ss_error *err)
{
    ss_loaded loaded;
    ss_ranks ranks = {0};
    ss_model *model = NULL;
    ss_plan *built = NULL;
    SS_TRY(ss_cli_load_job(cli, &loaded, err));
    SS_TRY(ss_cli_read_ranks(cli, loaded.job, &ranks, err));
    if (!ranks.count)
        ss_ranks_add(cli->arena, &ranks, 0, loaded.job->world_size - 1);
    SS_TRY(ss_model_build(cli->arena, loaded.job, &model, err));
    SS_TRY(ss_plan_build(cli->arena, loaded.job, model, &built, err));
    SS_TRY(ss_schedule_check_length(built, &ranks, cli->options.json, err));
    if (cli->options.json)
        ss_schedule_write_json(&cli->json, built, &ranks);
    else
        ss_schedule_write_text(&cli->page, built, &ranks);
    return SS_OK;
}

const ss_command ss_plan_command = {
    .name = "plan",
    .operands = "JOB",
    .summary = "units, shards and each rank's collectives",
    .help = "Lists the units and the collectives that each rank would issue, in order, whether\n"
            "or not the job fails.\n",
    .groups = SS_TAKES_JOB | SS_TAKES_RANKS,
    .run = plan};
