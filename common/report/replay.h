/* What `replay` found. */
#ifndef SS_REPORT_REPLAY_H
#define SS_REPORT_REPLAY_H

#include "common/base/json_writer.h"
#include "common/findings/result.h"
#include "common/report/console.h"

typedef enum ss_replay_status {
    SS_REPRODUCED,
    SS_DIFFERS,
    SS_SKIPPED,
    SS_REPLAY_STATUSES
} ss_replay_status;

typedef struct ss_replayed {
    const char *file;
    const ss_job *job;
    ss_replay_status status;
    ss_strings reasons;            /* why it differs, or was skipped */
    const ss_result *result;       /* NULL if skipped */
    const ss_result *fixed_result; /* the run with the leading finding's first fix, or NULL */
} ss_replayed;

void ss_replayed_write_json(ss_json *json, const ss_replayed *replayed);
void ss_replayed_write_text(ss_console *console, const ss_replayed *replayed);

/* `counts` is by status. */
void ss_replay_write_total(ss_console *console, const size_t *counts);

#endif
