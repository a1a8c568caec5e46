#include "common/report/replay.h"

#include "common/report/json.h"
#include "common/report/text.h"

static const char *const status_names[SS_REPLAY_STATUSES] = {
    [SS_REPRODUCED] = "reproduced", [SS_DIFFERS] = "differs", [SS_SKIPPED] = "skipped"};

void ss_replayed_write_json(ss_json *json, const ss_replayed *replayed)
{
    ss_json_begin_object(json, NULL);
    ss_json_string(json, "file", replayed->file);
    ss_json_string(json, "title", replayed->job->title);
    ss_json_string(json, "status", status_names[replayed->status]);
    ss_strings_write_json(json, "reasons", &replayed->reasons);
    if (replayed->result)
        ss_result_write_json(json, "result", replayed->result);
    else
        ss_json_null(json, "result");
    if (replayed->fixed_result)
        ss_result_write_json(json, "fixed", replayed->fixed_result);
    ss_json_end_object(json);
}

static void write_result(ss_console *console, const ss_replayed *replayed)
{
    ss_arena *arena = console->text.arena;
    const ss_result *result = replayed->result;
    ss_console_field(console, "job", "%s", ss_describe_job(arena, result));
    SS_EACH (finding, result->findings) {
        bool leads = finding == result->findings.at;
        ss_finding_write_text(console, result->plan, finding, leads);
        if (leads && replayed->fixed_result && !ss_has_error(&replayed->fixed_result->findings))
            ss_console_field(console, "proved", "ran to a clean end; payload %s",
                             ss_describe_payload(arena, replayed->fixed_result));
    }
    if (!result->findings.count)
        ss_console_field(console, "healthy", "payload %s", ss_describe_payload(arena, result));
}

void ss_replayed_write_text(ss_console *console, const ss_replayed *replayed)
{
    static const ss_style styles[] = {
        [SS_REPRODUCED] = SS_GREEN, [SS_DIFFERS] = SS_RED, [SS_SKIPPED] = SS_YELLOW};
    ss_console_put(console, SS_BOLD, "== %s: ", replayed->file);
    ss_console_put(console, styles[replayed->status], "%s", status_names[replayed->status]);
    ss_console_end_line(console);
    if (replayed->job->title)
        ss_console_field(console, "title", "%s", replayed->job->title);
    if (replayed->result)
        write_result(console, replayed);
    SS_EACH (reason, replayed->reasons)
        ss_console_field(console, status_names[replayed->status], "%s", *reason);
    ss_console_end_line(console);
}

void ss_replay_write_total(ss_console *console, const size_t *counts)
{
    ss_console_put(console, counts[SS_DIFFERS] ? SS_RED : SS_GREEN,
                   "%zu reproduced, %zu differ, %zu skipped", counts[SS_REPRODUCED],
                   counts[SS_DIFFERS], counts[SS_SKIPPED]);
    ss_console_end_line(console);
}
