/* Reading the job that a command line names, and reporting on it. */
#include "cli/command.h"
#include "common/fixes/search.h"
#include "common/report/json.h"
#include "common/report/text.h"

ss_status ss_cli_load_job(const ss_cli *cli, ss_loaded *loaded_out, ss_error *err)
{
    const ss_strings *operands = &cli->options.operands;
    ss_job_files files = cli->options.files;
    if (operands->count > 1)
        return ss_fail(err, SS_EINPUT,
                       "'%s' is a second job; give one scenario, or each of your own files after "
                       "--model or --config",
                       operands->at[1]);
    files.scenario = operands->count ? operands->at[0] : NULL;
    ss_job *job = NULL;
    SS_TRY(ss_import_job(cli->arena, &files, &job, &loaded_out->import, err));
    loaded_out->job = job;
    return SS_OK;
}

ss_status ss_cli_read_ranks(const ss_cli *cli, const ss_job *job, ss_ranks *ranks_out,
                            ss_error *err)
{
    const char *list = cli->options.ranks;
    *ranks_out = (ss_ranks){0};
    if (list && !ss_ranks_parse(cli->arena, list, job->world_size, ranks_out))
        return ss_fail(err, SS_EINPUT, "--ranks is '%s'; give ranks from 0 to %u, as in 0,5 or 0-3",
                       list, job->world_size - 1);
    return SS_OK;
}

void ss_cli_explain(ss_arena *arena, const ss_loaded *loaded, ss_result *result)
{
    ss_cli_progress("proving fixes");
    ss_prove_fixes(arena, result);
    ss_cli_progress("");
    ss_cli_fixes_to_config(arena, loaded->import, &result->findings);
    if (result->plan->programs.at[0].annotation->fault.kind != SS_FAULT_MISSING_CLASS)
        return;
    const char *origin = ss_import_explain_missing_class(loaded->import);
    SS_EACH (finding, result->findings)
        if (origin && finding->kind == SS_INVALID_CONFIG && finding->symptom)
            finding->cause = ss_format(arena, "%s %s", finding->cause, origin);
}

void ss_cli_report(ss_cli *cli, const ss_result *result)
{
    cli->job_fails = ss_has_error(&result->findings);
    if (cli->options.json)
        ss_result_write_json(&cli->json, NULL, result);
    else
        ss_result_write_text(&cli->page, result);
}
