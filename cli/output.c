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

static bool goes_to_stdout(const ss_options *options)
{
    return !options->output || ss_equal(options->output, "-");
}

void ss_cli_open_page(ss_cli *cli)
{
    /* mpirun gives its processes a terminal wherever its own output goes. */
    bool is_watched = goes_to_stdout(&cli->options) && isatty(STDOUT_FILENO) && !ss_launch_is_mpi();
    const char *no_colour = getenv("NO_COLOR");
    struct winsize window = {0};
    cli->page = (ss_page){.text.arena = cli->arena, .width = SS_PAGE_WIDTH};
    cli->json = (ss_json){.text = &cli->page.text};
    cli->page.has_colour =
        is_watched && !(no_colour && *no_colour) && !ss_equal(getenv("TERM"), "dumb");
    if (is_watched && ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col)
        cli->page.width = ss_max(NARROWEST, ss_min(window.ws_col, SS_PAGE_WIDTH));
}

static ss_status print_page(ss_cli *cli, ss_error *err)
{
    ss_text *text = &cli->page.text;
    size_t length = text->length;
    text->length = 0;
    if (length && (fwrite(text->bytes, 1, length, stdout) != length || fflush(stdout) != 0))
        return ss_fail(err, SS_ESYSTEM, "cannot write to standard output: %s", strerror(errno));
    return SS_OK;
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
