/* Preloaded into shardsim, this makes the disk fail at a chosen point. It counts the calls that
 * change something under $SS_FAULT_FOLDER, from 1 in each process:
 *
 *     SS_FAULT_KILL_AT=N    call N is never made, as the process gets SIGKILL
 *     SS_FAULT_FULL_AT=N    call N and every later one but remove() fails with ENOSPC */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static bool reached(const char *variable, long calls)
{
    const char *point = getenv(variable);
    return point && calls >= strtol(point, NULL, 10);
}

static bool is_full(const char *path)
{
    static long calls;
    const char *folder = getenv("SS_FAULT_FOLDER");
    if (!folder || strncmp(path, folder, strlen(folder)) != 0)
        return false;
    if (reached("SS_FAULT_KILL_AT", ++calls))
        (void)raise(SIGKILL);
    errno = ENOSPC;
    return reached("SS_FAULT_FULL_AT", calls);
}

static bool is_full_behind(int descriptor)
{
    char link[32];
    char path[PATH_MAX] = "";
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return readlink(link, path, sizeof path - 1) > 0 && is_full(path);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
int open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return (flags & O_CREAT) && is_full(path) ? -1 : REAL(open)(path, flags, mode);
}

/* Short writes are legal, and leave a file half written when the next call is the one to fail. */
ssize_t pwrite(int descriptor, const void *bytes, size_t length, off_t offset)
{
    if (is_full_behind(descriptor))
        return -1;
    return REAL(pwrite)(descriptor, bytes, length > 1024 ? length / 2 : length, offset);
}

int fsync(int descriptor)
{
    return is_full_behind(descriptor) ? -1 : REAL(fsync)(descriptor);
}

int mkdir(const char *path, mode_t mode)
{
    return is_full(path) ? -1 : REAL(mkdir)(path, mode);
}

int rename(const char *from, const char *to)
{
    return is_full(to) ? -1 : REAL(rename)(from, to);
}

int remove(const char *path)
{
    (void)is_full(path);
    return REAL(remove)(path);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
