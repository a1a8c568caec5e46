#include "cli/report_files.h"
#include "sim/sim.h"

static ss_status check(ss_cli *cli, ss_error *err)
{
    ss_loaded loaded;
    ss_report_files files;
    ss_result *result = NULL;
    SS_TRY(ss_cli_load_job(cli, &loaded, err));
    SS_TRY(ss_report_files_open(cli, loaded.job, &ss_sim_backend, &files, err));
    ss_cli_progress("simulating");
    ss_status status = ss_examine(cli->arena, loaded.job, &result, err);
    ss_cli_progress("");
    SS_TRY(status);
    ss_cli_explain(cli->arena, &loaded, result);
    ss_cli_report(cli, result);
    ss_report_files_collect(cli, &files, result);
    return ss_cli_show_despite(cli, ss_report_files_save(cli, &files, err), err);
}

const ss_command ss_check_command = {
    .name = "check",
    .operands = "JOB",
    .summary = "verdict, memory and step time, at any world size",
    .help = "Says whether the job fails, why, and which fixes hold up when simulated. It runs in\n"
            "one process and moves no data. Exit 1 if the job fails.\n",
    .groups = SS_TAKES_JOB | SS_TAKES_REPORT_FILES,
    .run = check};
