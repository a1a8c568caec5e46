#include "cli/progress.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "cli/terminal.h"
#include "common/base/progress.h"
#include "common/base/size.h"

#define QUIET_SECONDS                                                                              \
    0.5 /* after the start or any output, which mpirun may still be forwarding                     \
         */
#define REDRAW_NS 100000000L
#define NS_PER_SECOND 1000000000L
#define MOST_NESTED 4
#define MOST_COLUMNS 160

typedef struct activity {
    const char *what;
    uint64_t done, total;
} activity;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t stopped;
    pthread_t thread;
    ss_terminal terminal;
    const char *command;
    bool is_running, is_paused;
    double start, quiet_since;
    activity nested[MOST_NESTED]; /* outermost first */
    size_t depth;
    char shown[MOST_COLUMNS];
} meter = {.lock = PTHREAD_MUTEX_INITIALIZER, .stopped = PTHREAD_COND_INITIALIZER};

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / NS_PER_SECOND;
}

static void on_report(const char *what, uint64_t done, uint64_t total)
{
    pthread_mutex_lock(&meter.lock);
    size_t level = 0;
    while (level < meter.depth && !ss_equal(meter.nested[level].what, what))
        level++;
    meter.depth = level;
    if (level < MOST_NESTED && (!total || done < total))
        meter.nested[meter.depth++] = (activity){what, done, total};
    pthread_mutex_unlock(&meter.lock);
}

/* A line that wraps could not be erased. */
static size_t columns(void)
{
    struct winsize window = {0};
    bool is_known = ioctl(meter.terminal.file, TIOCGWINSZ, &window) == 0 && window.ws_col;
    return ss_min(is_known ? window.ws_col : 80, MOST_COLUMNS);
}

static const char *compose(ss_arena *arena)
{
    ss_text line = {.arena = arena};
    ss_text_put(&line, meter.command);
    for (size_t i = 0; i < meter.depth; i++) {
        const activity *each = &meter.nested[i];
        ss_text_printf(&line, "%s %s", i ? "," : ":", each->what);
        if (each->total)
            ss_text_printf(&line, " %d%%", (int)(100.0 * (double)each->done / (double)each->total));
    }
    ss_text_printf(&line, " (%d s)", (int)(now() - meter.start));
    return ss_copy_string(arena, line.bytes, ss_min(line.length, columns() - 1));
}

/* With spaces and carriage returns alone, which every terminal takes. */
static void show(const char *line)
{
    if (ss_equal(line, meter.shown))
        return;
    (void)dprintf(meter.terminal.file, "\r%-*s%s", (int)strlen(meter.shown), line,
                  *line ? "" : "\r");
    (void)snprintf(meter.shown, sizeof meter.shown, "%s", line);
}

static void redraw(void)
{
    if (meter.is_paused || now() - meter.quiet_since < QUIET_SECONDS ||
        !ss_terminal_is_ours(meter.terminal))
        return;
    ss_arena *scratch = ss_arena_create();
    show(compose(scratch));
    ss_arena_free(scratch);
}

static void *keep_drawing(void *unused)
{
    pthread_mutex_lock(&meter.lock);
    while (meter.is_running) {
        redraw();
        struct timespec next;
        clock_gettime(CLOCK_REALTIME, &next);
        next.tv_sec += (next.tv_nsec + REDRAW_NS) / NS_PER_SECOND;
        next.tv_nsec = (next.tv_nsec + REDRAW_NS) % NS_PER_SECOND;
        pthread_cond_timedwait(&meter.stopped, &meter.lock, &next);
    }
    pthread_mutex_unlock(&meter.lock);
    return unused;
}

/* Signals stay the main thread's. */
static bool start_thread(void)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool has_started = pthread_create(&meter.thread, NULL, keep_drawing, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return has_started;
}

void ss_cli_start_progress(const ss_cli *cli)
{
    if (cli->peers->index != 0)
        return;
    meter.terminal = ss_terminal_open();
    if (meter.terminal.file < 0)
        return;
    meter.command = cli->command;
    meter.start = meter.quiet_since = now();
    meter.is_running = true;
    if (start_thread()) {
        ss_progress_listen(on_report);
        return;
    }
    meter.is_running = false;
    close(meter.terminal.file);
}

void ss_cli_erase_progress(void)
{
    if (!meter.is_running || pthread_equal(pthread_self(), meter.thread))
        return;
    pthread_mutex_lock(&meter.lock);
    meter.is_paused = true;
    show("");
    pthread_mutex_unlock(&meter.lock);
}

void ss_cli_resume_progress(void)
{
    pthread_mutex_lock(&meter.lock);
    meter.is_paused = false;
    meter.quiet_since = now();
    pthread_mutex_unlock(&meter.lock);
}

void ss_cli_stop_progress(void)
{
    if (!meter.is_running)
        return;
    ss_progress_listen(NULL);
    pthread_mutex_lock(&meter.lock);
    show("");
    meter.is_running = false;
    pthread_cond_signal(&meter.stopped);
    pthread_mutex_unlock(&meter.lock);
    pthread_join(meter.thread, NULL);
    close(meter.terminal.file);
}
