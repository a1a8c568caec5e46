/* Where a command's result goes. */
#ifndef SS_CLI_OUTPUT_H
#define SS_CLI_OUTPUT_H

#include "cli/command.h"
#include "common/findings/result.h"

void ss_cli_open_output(ss_cli *cli);

/* Put a result on the console, and its verdict in the exit code. */
void ss_cli_report(ss_cli *cli, const ss_result *result);

/* Show what the console holds so far, if it goes to standard output as text. */
ss_status ss_cli_flush(ss_cli *cli, ss_error *err);

/* Write the rest of the console where the user wants it. */
ss_status ss_cli_finish_output(ss_cli *cli, ss_error *err);

/* Pass `status` on. If it is a failure to write some other file, the result is still shown. */
ss_status ss_cli_show_despite(ss_cli *cli, ss_status status, ss_error *err);

#endif
