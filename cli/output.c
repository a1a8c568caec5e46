/* Where the output goes, and whether a person is watching it. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/command.h"
#include "common/base/output.h"
#include "common/base/size.h"
#include "sim/launch.h"

#define NARROWEST 60
#define USUAL_HEIGHT 48 /* of a screen that cannot be asked */
#define PROMPT_LINES 2

static bool goes_to_stdout(const ss_options *options)
{
    return !options->output || ss_equal(options->output, "-");
}

/* mpirun gives its processes a terminal wherever its own output goes. */
static bool is_watched(int file)
{
    return isatty(file) && !ss_launch_is_mpi();
}

bool ss_cli_takes_control_codes(int file)
{
    const char *no_colour = getenv("NO_COLOR");
    return is_watched(file) && !(no_colour && *no_colour) && !ss_equal(getenv("TERM"), "dumb");
}

void ss_cli_open_page(ss_cli *cli)
{
    ss_page *page = &cli->page;
    *page = (ss_page){.text.arena = cli->arena, .width = SS_PAGE_WIDTH};
    cli->json = (ss_json){.text = &page->text};
    if (!goes_to_stdout(&cli->options))
        return;
    page->has_colour = ss_cli_takes_control_codes(STDOUT_FILENO);
    struct winsize window = {0};
    bool has_window = is_watched(STDOUT_FILENO) && ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 &&
                      window.ws_col && window.ws_row > PROMPT_LINES;
    if (has_window)
        page->width = ss_max(NARROWEST, ss_min(window.ws_col, SS_PAGE_WIDTH));
    if (!cli->options.verbose)
        page->height = has_window ? window.ws_row - PROMPT_LINES : USUAL_HEIGHT;
}

void ss_cli_progress(const char *activity)
{
    if (ss_cli_takes_control_codes(STDERR_FILENO) && ss_cli_takes_control_codes(STDOUT_FILENO))
        (void)fprintf(stderr, "\033[K%s%s\r", activity, *activity ? "..." : "");
}

static ss_status print_page(ss_cli *cli, ss_error *err)
{
    ss_text *text = &cli->page.text;
    size_t length = text->length;
    text->length = 0;
    if (!length || (fwrite(text->bytes, 1, length, stdout) == length && fflush(stdout) == 0))
        return SS_OK;
    if (errno == EPIPE) /* the reader has had enough, and needs no telling */
        return ss_fail(err, SS_ESYSTEM, "%s", "");
    return ss_fail(err, SS_ESYSTEM, "cannot write to standard output: %s", strerror(errno));
}

ss_status ss_cli_flush(ss_cli *cli, ss_error *err)
{
    bool streams = cli->peers->index == 0 && goes_to_stdout(&cli->options) && !cli->options.json;
    return streams ? print_page(cli, err) : SS_OK;
}

ss_status ss_cli_finish_page(ss_cli *cli, ss_error *err)
{
    ss_text *text = &cli->page.text;
    if (cli->peers->index != 0)
        return SS_OK;
    if (text->length && text->bytes[text->length - 1] != '\n')
        ss_page_end_line(&cli->page);
    if (goes_to_stdout(&cli->options))
        return print_page(cli, err);
    return ss_write_file(cli->options.output, ss_text_string(text), text->length, err);
}

ss_status ss_cli_show_despite(ss_cli *cli, ss_status status, ss_error *err)
{
    if (status != SS_OK)
        SS_TRY(ss_cli_finish_page(cli, err));
    return status;
}
