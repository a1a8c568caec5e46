/* A command, and what all commands share. */
#ifndef SS_CLI_COMMAND_H
#define SS_CLI_COMMAND_H

#include "cli/options.h"
#include "common/base/json_writer.h"
#include "common/base/peers.h"
#include "common/findings/result.h"
#include "common/report/page.h"

typedef struct ss_cli {
    ss_arena *arena;
    const ss_peers *peers;
    ss_options options;
    ss_page page;   /* the output; only the first process's is written */
    ss_json json;   /* writes to the page */
    bool job_fails; /* exit 1 */
} ss_cli;

typedef struct ss_command {
    const char *name, *operands, *summary;
    const char *help;
    unsigned groups;         /* of options */
    bool uses_all_processes; /* otherwise the first works alone */
    ss_status (*run)(ss_cli *cli, ss_error *err);
} ss_command;

extern const ss_command ss_check_command, ss_plan_command, ss_run_command, ss_replay_command,
    ss_diagnose_command, ss_tune_command, ss_import_command;

#define SS_TAKES_JOB (SS_TAKES_FILES | SS_TAKES_SET | SS_TAKES_OUTPUT)

/* output.c */

void ss_cli_open_page(ss_cli *cli);

/* Whether a person watches this file descriptor, and lets it be coloured and redrawn. */
bool ss_cli_takes_control_codes(int file);

/* Tell a person who is watching what takes the time. "" clears it, and must come before output. */
void ss_cli_progress(const char *activity);

/* Show what the page holds so far, if it goes to standard output as text. */
ss_status ss_cli_flush(ss_cli *cli, ss_error *err);

/* Write the rest of the page where the user wants it. */
ss_status ss_cli_finish_page(ss_cli *cli, ss_error *err);

/* Pass `status` on. If it is a failure to write some other file, the result is still shown. */
ss_status ss_cli_show_despite(ss_cli *cli, ss_status status, ss_error *err);

/* job.c */

typedef struct ss_loaded {
    const ss_job *job;
    const ss_import *import;
} ss_loaded;

/* The job that the operand, or the user's own files, describe. */
ss_status ss_cli_load_job(const ss_cli *cli, ss_loaded *loaded_out, ss_error *err);

/* The ranks that --ranks names; none if it is absent. */
ss_status ss_cli_read_ranks(const ss_cli *cli, const ss_job *job, ss_ranks *ranks_out,
                            ss_error *err);

/* Prove the result's fixes, and word them in the keys of the user's files. */
void ss_cli_explain(ss_arena *arena, const ss_loaded *loaded, ss_result *result);
void ss_cli_fixes_to_config(ss_arena *arena, const ss_import *import, ss_findings *findings);

/* Put a result on the page, and its verdict in the exit code. */
void ss_cli_report(ss_cli *cli, const ss_result *result);

#endif
