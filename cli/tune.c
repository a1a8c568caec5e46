#include "cli/command.h"

static ss_status tune(ss_cli *cli, ss_error *err)
{
    (void)cli;
    return ss_fail(err, SS_EUNAVAILABLE, "tune is not built yet");
}

const ss_command ss_tune_command = {.name = "tune",
                                    .operands = "",
                                    .summary = "not built yet",
                                    .help = "",
                                    .groups = SS_TAKES_JOB,
                                    .run = tune};
