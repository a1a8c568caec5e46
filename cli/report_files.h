/* The page, traces and memory snapshot that `check` and `run` may write beside their result. */
#ifndef SS_CLI_REPORT_FILES_H
#define SS_CLI_REPORT_FILES_H

#include "cli/command.h"
#include "common/exec/span.h"
#include "common/report/report_data.h"

typedef struct ss_report_files {
    bool are_wanted;
    ss_ranks asked;
    ss_span_sink spans; /* for a run on GPUs, whose charts and traces are of what it measures */
    ss_indices ranks;
    ss_report_data data;
} ss_report_files;

/* Not collective. Failures are SS_EINPUT. */
ss_status ss_report_files_open(const ss_cli *cli, uint32_t world_size, bool on_gpus,
                               ss_report_files *files, ss_error *err);

/* Collective. Choose the ranks to draw, and fetch what their GPUs measured. */
void ss_report_files_collect(const ss_cli *cli, ss_report_files *files, const ss_result *result);

/* On the first process: show the report so far, and write the files. */
ss_status ss_report_files_save(ss_cli *cli, ss_report_files *files, ss_error *err);

#endif
