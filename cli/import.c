#include "cli/job.h"
#include "common/model/build.h"

static ss_status import(ss_cli *cli, ss_error *err)
{
    ss_loaded loaded;
    ss_model *model = NULL;
    SS_TRY(ss_cli_load_job(cli, &loaded, err));
    SS_TRY(ss_model_build(cli->arena, loaded.job, &model, err)); /* refuses what `check` would */
    ss_text_put(&cli->console.text, ss_import_print(cli->arena, loaded.import, cli->options.json));
    return SS_OK;
}

const ss_command ss_import_command = {
    .name = "import",
    .operands = "JOB",
    .summary = "print the job as a scenario",
    .help =
        "Prints the job as a commented scenario, which gives the same result and can be edited.\n",
    .groups = SS_TAKES_JOB,
    .run = import};
