/* Keeping a command's outputs off its inputs, and off each other. */
#ifndef SS_CLI_OUTPUT_PATHS_H
#define SS_CLI_OUTPUT_PATHS_H

#include "cli/command.h"

/* SS_EINPUT names the option. Any of the inputs may be NULL. */
ss_status ss_cli_check_output_paths(const ss_cli *cli, const ss_strings *inputs, ss_error *err);

#endif
