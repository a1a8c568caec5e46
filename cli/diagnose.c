#include "cli/command.h"

static ss_status diagnose(ss_cli *cli, ss_error *err)
{
    (void)cli;
    return ss_fail(err, SS_EUNAVAILABLE, "diagnose is not built yet");
}

const ss_command ss_diagnose_command = {.name = "diagnose",
                                        .operands = "",
                                        .summary = "not built yet",
                                        .help = "",
                                        .groups = SS_TAKES_JOB,
                                        .run = diagnose};
