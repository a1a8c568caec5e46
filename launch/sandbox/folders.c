#include "launch/sandbox/folders.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *ss_path_join(ss_arena *arena, const char *folder, const char *name)
{
    return ss_format(arena, "%s%s%s", folder, ss_ends_with(folder, "/") ? "" : "/",
                     name + strspn(name, "/"));
}

const char *ss_path_parent(ss_arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash != path ? ss_copy_string(arena, path, slash - path) : "/";
}

bool ss_path_is_below(const char *path, const char *folder)
{
    size_t length = ss_equal(folder, "/") ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && path[length] == '/' && path[length + 1];
}

const char *ss_path_resolve(ss_arena *arena, const char *path)
{
    char resolved[PATH_MAX];
    return realpath(path, resolved) ? ss_copy_string(arena, resolved, strlen(resolved)) : NULL;
}

bool ss_dir_exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool ss_dir_make(ss_arena *arena, const char *path)
{
    if (mkdir(path, ACCESSPERMS) == 0 || errno == EEXIST)
        return true;
    return errno == ENOENT && strchr(path + 1, '/') &&
           ss_dir_make(arena, ss_path_parent(arena, path)) &&
           (mkdir(path, ACCESSPERMS) == 0 || errno == EEXIST);
}

static const char *next_name(DIR *folder)
{
    const struct dirent *entry = readdir(folder);
    while (entry && (ss_equal(entry->d_name, ".") || ss_equal(entry->d_name, "..")))
        entry = readdir(folder);
    return entry ? entry->d_name : NULL;
}

ss_strings ss_dir_list(ss_arena *arena, const char *path, size_t most)
{
    ss_strings names = {0};
    DIR *folder = opendir(path);
    if (!folder)
        return names;
    for (const char *name = next_name(folder); name && names.count < most; name = next_name(folder))
        SS_PUSH(arena, names, ss_copy_string(arena, name, strlen(name)));
    closedir(folder);
    return names;
}

static void remove_at(int parent, const char *name)
{
    if (unlinkat(parent, name, 0) == 0 || errno != EISDIR)
        return;
    (void)fchmodat(parent, name, S_IRWXU, 0);
    int file = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = file < 0 ? NULL : fdopendir(file);
    if (folder) {
        for (const char *inner = next_name(folder); inner; inner = next_name(folder))
            remove_at(file, inner);
        closedir(folder);
    }
    (void)unlinkat(parent, name, AT_REMOVEDIR);
}

void ss_dir_remove(const char *path)
{
    remove_at(AT_FDCWD, path);
}
