/* A line on the terminal that says how far long work has come:
 *
 *   check: proving fixes 40%, simulating 12% (3 s)
 *
 * It shows what ss_progress_report() is told. A thread draws it, so that its clock runs on through
 * work that reports nothing. */
#ifndef SS_CLI_PROGRESS_H
#define SS_CLI_PROGRESS_H

#include "cli/command.h"

/* Does nothing unless this is the first process, and a person is watching. */
void ss_cli_start_progress(const ss_cli *cli);

/* Call it before any output. The line returns if the work goes on. */
void ss_cli_erase_progress(void);
/* And this after it. */
void ss_cli_resume_progress(void);

void ss_cli_stop_progress(void);

#endif
