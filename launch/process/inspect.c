#include "launch/process/inspect.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* A process is at work if it has had this much CPU, or has wanted it in so many samples. */
#define BUSY_CPU_SECONDS 0.2
#define BUSY_SAMPLES 3

/* Fields of /proc/PID/stat, as proc(5) numbers them. */
enum { STATE = 3, PARENT = 4, EXIT_CODE = 52 };

/* struct pidfd_info and its request, from Linux 6.15. */
typedef struct pidfd_details {
    uint64_t mask, cgroup;
    uint32_t ids[11];
    int32_t exit_code;
} pidfd_details;
#define GET_DETAILS _IOWR(0xFF, 11, pidfd_details)
#define HAS_EXIT_CODE 8U

typedef struct stat_line {
    char text[1024];
} stat_line;

/* NULL if the thread is gone. */
static const char *stat_field(stat_line *line, pid_t process, pid_t thread, int number)
{
    (void)snprintf(line->text, sizeof line->text, "/proc/%d/task/%d/stat", process, thread);
    int file = open(line->text, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return NULL;
    ssize_t length = read(file, line->text, sizeof line->text - 1);
    close(file);
    line->text[length > 0 ? length : 0] = '\0';
    const char *at = strrchr(line->text, ')'); /* the name before it may hold anything */
    for (int field = STATE; at && field <= number; field++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : NULL;
}

pid_t ss_process_parent(pid_t process)
{
    stat_line line;
    const char *parent = stat_field(&line, process, process, PARENT);
    return parent ? (pid_t)strtol(parent, NULL, 10) : 0;
}

static bool is_asleep(pid_t process)
{
    stat_line line;
    (void)snprintf(line.text, sizeof line.text, "/proc/%d/task", process);
    DIR *threads = opendir(line.text);
    if (!threads)
        return false;
    bool sleeps = true;
    for (const struct dirent *entry = readdir(threads); entry && sleeps; entry = readdir(threads)) {
        const char *state =
            stat_field(&line, process, (pid_t)strtol(entry->d_name, NULL, 10), STATE);
        sleeps = !state || (*state != 'R' && *state != 'D');
    }
    closedir(threads);
    return sleeps;
}

bool ss_process_is_at_work(pid_t process, ss_activity_watch *watch)
{
    clockid_t clock = 0;
    struct timespec used;
    if (clock_getcpuclockid(process, &clock) != 0 || clock_gettime(clock, &used) != 0)
        return true;
    double seconds = (double)used.tv_sec + (double)used.tv_nsec / 1e9;
    watch->busy_samples = is_asleep(process) ? 0 : watch->busy_samples + 1;
    if (watch->busy_samples < BUSY_SAMPLES && seconds - watch->cpu_seconds < BUSY_CPU_SECONDS)
        return false;
    watch->cpu_seconds = seconds;
    return true;
}

int ss_process_hold(pid_t process)
{
    return (int)syscall(SYS_pidfd_open, process, 0);
}

bool ss_process_status(pid_t process, int held, int *status_out)
{
    stat_line line;
    const char *code = stat_field(&line, process, process, EXIT_CODE);
    pidfd_details details = {.mask = HAS_EXIT_CODE};
    if (held >= 0 && ioctl(held, GET_DETAILS, &details) == 0 && (details.mask & HAS_EXIT_CODE))
        *status_out = details.exit_code;
    else if (code)
        *status_out = (int)strtol(code, NULL, 10);
    else
        return false;
    return true;
}

uint64_t ss_host_oom_kills(void)
{
    static const char key[] = "oom_kill ";
    char line[128];
    uint64_t kills = 0;
    FILE *file = fopen("/proc/vmstat", "re");
    if (!file)
        return 0;
    while (fgets(line, sizeof line, file))
        if (strncmp(line, key, strlen(key)) == 0)
            kills = strtoull(line + strlen(key), NULL, 10);
    (void)fclose(file);
    return kills;
}
