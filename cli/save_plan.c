#include "cli/save_plan.h"

#include <stdlib.h>

#include "common/base/output.h"
#include "common/base/progress.h"
#include "common/plan/file.h"

/* The caller frees it. */
static char *plan_text(const ss_plan *plan, size_t *length_out)
{
    char *text = NULL;
    FILE *stream = open_memstream(&text, length_out);
    if (stream)
        ss_plan_write(stream, plan);
    if (!stream || ferror(stream) || fclose(stream) != 0)
        ss_panic("the host has no memory left for the plan's text");
    return text;
}

ss_status ss_cli_save_plan(const ss_cli *cli, const ss_plan *plan, ss_error *err)
{
    if (!cli->options.save_plan)
        return SS_OK;
    ss_progress_begin("saving the plan");
    size_t length = 0;
    char *text = plan_text(plan, &length);
    ss_status status = ss_write_file(cli->options.save_plan, text, length, err);
    free(text);
    ss_progress_end("saving the plan");
    return status;
}

uint64_t ss_plan_hash(const ss_plan *plan)
{
    size_t length = 0;
    char *text = plan_text(plan, &length);
    uint64_t hash = ss_hash_string(text);
    free(text);
    return hash;
}
