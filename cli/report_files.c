#include "cli/report_files.h"

#include "common/exec/recorder.h"
#include "common/report/html/html.h"
#include "common/report/snapshot.h"
#include "common/report/trace.h"
#include "sim/sim.h"

#define MOST_TRACES 32U

ss_status ss_pictures_open(const ss_cli *cli, const ss_job *job, const ss_backend_ops *backend,
                           ss_pictures *pictures, ss_error *err)
{
    const ss_options *options = &cli->options;
    *pictures =
        (ss_pictures){.are_wanted = options->html || options->trace || options->memory_snapshot};
    if (options->ranks && !pictures->are_wanted)
        return ss_fail(
            err, SS_EINPUT,
            "--ranks chooses the ranks to draw; add --html, --trace or --memory-snapshot");
    if (ss_equal(options->html, "-") || ss_equal(options->trace, "-") ||
        ss_equal(options->memory_snapshot, "-"))
        return ss_fail(err, SS_EINPUT, "standard output is for the result; give a path, not '-'");
    SS_TRY(ss_cli_read_ranks(cli, job, &pictures->asked, err));
    if (ss_ranks_size(&pictures->asked) > MOST_TRACES)
        return ss_fail(err, SS_EINPUT, "--ranks names %u ranks; give at most %u to draw",
                       ss_ranks_size(&pictures->asked), MOST_TRACES);
    if (pictures->are_wanted && backend->is_hardware)
        pictures->spans = ss_recorder_for_run(cli->arena);
    return SS_OK;
}

void ss_pictures_collect(const ss_cli *cli, ss_pictures *pictures, const ss_result *result)
{
    pictures->ranks = ss_choose_ranks(cli->arena, result, &pictures->asked,
                                      cli->options.trace ? MOST_TRACES : SS_HTML_TIMELINES);
    pictures->exhibit = (ss_exhibit){.result = result, .is_measured = pictures->spans.add != NULL};
    if (pictures->exhibit.is_measured)
        pictures->exhibit.recordings =
            ss_recorder_collect(pictures->spans, cli->peers, &pictures->ranks);
}

/* The simulator gives the same times and memory at every go, so it is simply asked again, now that
 * the ranks of interest are known. */
static ss_status draw(const ss_cli *cli, ss_pictures *pictures, ss_error *err)
{
    const ss_options *options = &cli->options;
    ss_exhibit *exhibit = &pictures->exhibit;
    if (!exhibit->is_measured)
        SS_TRY(ss_record_prediction(cli->arena, exhibit->result->plan, &ss_sim_backend,
                                    &pictures->ranks, &exhibit->recordings, err));
    if (options->html)
        SS_TRY(ss_html_save(exhibit, options->html, err));
    if (options->trace)
        SS_TRY(ss_traces_save(exhibit, options->trace, err));
    if (options->memory_snapshot)
        SS_TRY(ss_snapshot_save(exhibit, options->memory_snapshot, err));
    return SS_OK;
}

ss_status ss_pictures_save(ss_cli *cli, ss_pictures *pictures, ss_error *err)
{
    if (!pictures->are_wanted)
        return SS_OK;
    size_t classes = pictures->exhibit.result->plan->programs.count;
    if (cli->options.trace && !cli->options.json && !pictures->asked.count && classes > MOST_TRACES)
        ss_page_field(&cli->page, "traces",
                      "of %u of the %zu classes of ranks; --ranks picks others", MOST_TRACES,
                      classes);
    SS_TRY(ss_cli_flush(cli, err));
    ss_cli_progress("drawing");
    ss_status status = draw(cli, pictures, err);
    ss_cli_progress("");
    return status;
}
