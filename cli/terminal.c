#include "cli/terminal.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/text.h"
#include "sim/launch.h"

#define MOST_WRAPPERS 8 /* shells, profilers and the like between a launcher and its process */

static bool is_dumb(void)
{
    return ss_equal(getenv("TERM"), "dumb");
}

bool ss_stdout_is_terminal(void)
{
    return isatty(STDOUT_FILENO) && !ss_launch_is_mpi();
}

bool ss_stdout_takes_colour(void)
{
    const char *no_colour = getenv("NO_COLOR");
    return ss_stdout_is_terminal() && !(no_colour && *no_colour) && !is_dumb();
}

/* 0 if it is unknown. */
static pid_t parent_of(ss_arena *arena, pid_t process)
{
    FILE *status = fopen(ss_format(arena, "/proc/%d/status", process), "re");
    char line[256];
    pid_t parent = 0;
    while (status && !parent && fgets(line, sizeof line, status))
        if (ss_starts_with(line, "PPid:"))
            parent = (pid_t)strtol(line + strlen("PPid:"), NULL, 10);
    if (status)
        (void)fclose(status);
    return parent;
}

static bool is_mpirun(ss_arena *arena, pid_t process)
{
    static const char *const names[] = {"mpirun", "mpiexec", "orterun", "prterun", "prte"};
    char *path = realpath(ss_format(arena, "/proc/%d/exe", process), NULL);
    bool is_known = false;
    for (size_t i = 0; path && i < SS_COUNT(names); i++)
        is_known |= ss_starts_with(strrchr(path, '/') + 1, names[i]);
    free(path);
    return is_known;
}

/* What a launched process writes is forwarded, perhaps to a pipe or a file, so its own descriptors
 * say nothing. If mpirun is on this host, its standard error is asked and written to instead. */
static ss_terminal open_mpiruns(ss_arena *arena)
{
    pid_t process = getppid();
    for (int i = 0; i < MOST_WRAPPERS && process > 0; i++, process = parent_of(arena, process)) {
        if (!is_mpirun(arena, process))
            continue;
        const char *path = ss_format(arena, "/proc/%d/fd/%d", process, STDERR_FILENO);
        struct stat about;
        if (stat(path, &about) != 0 || !S_ISCHR(about.st_mode))
            break;
        return (ss_terminal){open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC), getpgid(process)};
    }
    return (ss_terminal){.file = -1};
}

ss_terminal ss_terminal_open(void)
{
    ss_arena *scratch = ss_arena_create();
    ss_terminal terminal = ss_launch_is_mpi()
                               ? open_mpiruns(scratch)
                               : (ss_terminal){fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3), getpgrp()};
    ss_arena_free(scratch);
    if (terminal.file >= 0 && (!isatty(terminal.file) || is_dumb())) {
        close(terminal.file);
        terminal.file = -1;
    }
    return terminal;
}

bool ss_terminal_is_ours(ss_terminal terminal)
{
    pid_t foreground = tcgetpgrp(terminal.file);
    return foreground <= 0 || foreground == terminal.group;
}
