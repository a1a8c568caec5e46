#include "common/base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/text.h"

enum { MOST_LINKS = 40, MOST_TEMPORARY_NAMES = 100 };

/* The functions below return 0 or an errno. */

static int write_all(int file, const char *bytes, size_t length)
{
    while (length > 0) {
        ssize_t written = write(file, bytes, length);
        if (written < 0 && errno != EINTR)
            return errno;
        if (written > 0) {
            bytes += written;
            length -= (size_t)written;
        }
    }
    return 0;
}

static int close_after(int file, int failure)
{
    return close(file) != 0 && !failure ? errno : failure;
}

static int write_in_place(const char *path, const void *bytes, size_t length)
{
    int file = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    return file < 0 ? errno : close_after(file, write_all(file, bytes, length));
}

static const char *beside(ss_arena *arena, const char *path, const char *name)
{
    const char *slash = strrchr(path, '/');
    return ss_format(arena, "%.*s%s", slash ? (int)(slash + 1 - path) : 0, path, name);
}

/* Not mkstemp(), whose files only their owner may read. */
static int create_temporary(ss_arena *arena, const char *path, const char **name_out, int *file_out)
{
    for (int attempt = 0; attempt < MOST_TEMPORARY_NAMES; attempt++) {
        *name_out = beside(arena, path, ss_format(arena, ".shardsim-%d-%d", getpid(), attempt));
        *file_out = open(*name_out, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
        if (*file_out >= 0 || errno != EEXIST)
            break;
    }
    return *file_out < 0 ? errno : 0;
}

/* `earlier` describes the file that is replaced, if there is one. */
static int replace(ss_arena *arena, const char *path, const struct stat *earlier, const void *bytes,
                   size_t length)
{
    if (earlier && access(path, W_OK) != 0)
        return errno;
    const char *temporary = "";
    int file = -1;
    int failure = create_temporary(arena, path, &temporary, &file);
    if (failure)
        return failure;
    if (earlier)
        (void)fchmod(file, earlier->st_mode & ACCESSPERMS); /* not every file system has modes */
    failure = write_all(file, bytes, length);
    if (!failure && fsync(file) != 0)
        failure = errno;
    failure = close_after(file, failure);
    if (!failure && rename(temporary, path) != 0)
        failure = errno;
    if (failure)
        unlink(temporary);
    return failure;
}

/* /dev/stdout leads to a link in /proc that stands for an open file, which must stay that file. */
static bool is_in_proc(const struct stat *info)
{
    struct stat proc;
    return stat("/proc/self", &proc) == 0 && proc.st_dev == info->st_dev;
}

/* Not realpath(), which fails on a link to a file that does not exist yet. */
static int write_through_links(ss_arena *arena, const char *path, const void *bytes, size_t length)
{
    for (int links = 0; links < MOST_LINKS; links++) {
        struct stat info;
        if (lstat(path, &info) != 0)
            return errno == ENOENT ? replace(arena, path, NULL, bytes, length) : errno;
        if (S_ISREG(info.st_mode))
            return replace(arena, path, &info, bytes, length);
        if (!S_ISLNK(info.st_mode) || is_in_proc(&info))
            return write_in_place(path, bytes, length);
        char *target = SS_NEW(arena, char, PATH_MAX + 1);
        if (readlink(path, target, PATH_MAX) < 0)
            return errno;
        path = target[0] == '/' ? target : beside(arena, path, target);
    }
    return ELOOP;
}

ss_status ss_write_file(const char *path, const void *bytes, size_t length, ss_error *err)
{
    ss_arena *scratch = ss_arena_create();
    int failure = write_through_links(scratch, path, bytes, length);
    ss_arena_free(scratch);
    if (failure)
        return ss_fail(err, SS_ESYSTEM, "cannot write %s: %s", path, strerror(failure));
    return SS_OK;
}
