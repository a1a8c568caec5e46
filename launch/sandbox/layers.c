#include "launch/sandbox/layers.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "launch/sandbox/folders.h"

#define MOST_ENTRIES_SEARCHED 1000 /* below each folder that is prepared */

static mode_t mode_for_this_user(const char *original, const struct stat *status)
{
    mode_t mode = status->st_mode & ALLPERMS;
    if (geteuid() == 0)
        return mode;
    return (mode & ~(mode_t)S_IRWXU) | (access(original, R_OK) == 0 ? S_IRUSR : 0) |
           (access(original, W_OK) == 0 ? S_IWUSR : 0) |
           (access(original, X_OK) == 0 ? S_IXUSR : 0);
}

bool ss_mirror_folder(ss_arena *arena, const char *tree, const char *original)
{
    const char *path = ss_path_join(arena, tree, original);
    struct stat status;
    if (!ss_equal(original, "/") && !ss_mirror_folder(arena, tree, ss_path_parent(arena, original)))
        return false;
    if (stat(original, &status) != 0 || (mkdir(path, S_IRWXU) != 0 && errno != EEXIST))
        return false;
    /* An earlier launch may have left a link or a whiteout here. */
    if (!ss_dir_exists(path)) {
        errno = ENOTDIR;
        return false;
    }
    if (geteuid() == 0 && chown(path, status.st_uid, status.st_gid) != 0 && errno == ENOSPC)
        return false;
    return chmod(path, mode_for_this_user(original, &status)) == 0;
}

static bool is_own(const struct stat *status)
{
    return status->st_uid == geteuid() && status->st_gid == getegid();
}

/* Whether a write in `folder` would have to copy up a folder of someone else's. */
static bool lies_in_foreign(ss_arena *arena, const char *folder)
{
    struct stat status;
    for (; !ss_equal(folder, "/"); folder = ss_path_parent(arena, folder))
        if (stat(folder, &status) == 0 && !is_own(&status))
            return true;
    return false;
}

void ss_layers_prepare(ss_layers *layers, const char *folder)
{
    ss_arena *arena = layers->arena;
    if (access(folder, W_OK) != 0)
        return;
    if (lies_in_foreign(arena, folder))
        (void)ss_mirror_folder(arena, layers->upper, folder);
    ss_strings queue = {0};
    size_t left = MOST_ENTRIES_SEARCHED;
    SS_PUSH(arena, queue, folder);
    for (size_t i = 0; i < queue.count && left; i++) {
        ss_strings names = ss_dir_list(arena, queue.at[i], left);
        left -= names.count;
        SS_EACH (name, names) {
            const char *path = ss_path_join(arena, queue.at[i], *name);
            struct stat status;
            if (lstat(path, &status) != 0 || !S_ISDIR(status.st_mode) || access(path, W_OK) != 0)
                continue;
            if (!is_own(&status))
                (void)ss_mirror_folder(arena, layers->upper, path);
            SS_PUSH(arena, queue, path);
        }
    }
}

bool ss_layers_mount(ss_layers *layers, const char *lower, const char *original, const char *target)
{
    ss_arena *arena = layers->arena;
    const char *work = ss_format(arena, "%s/%u", layers->work, layers->count++);
    if (!ss_mirror_folder(arena, layers->upper, original) || !ss_dir_make(arena, work))
        return false;
    /* By descriptor, since a comma or colon in a path would end an option. */
    const char *paths[] = {lower, ss_path_join(arena, layers->upper, original), work};
    int files[SS_COUNT(paths)];
    for (size_t i = 0; i < SS_COUNT(paths); i++)
        files[i] = open(paths[i], O_PATH | O_DIRECTORY | O_CLOEXEC);
    /* Upper layers lie within one another, which needs index=off. Without `volatile`, each unmount
     * would sync the whole disk. Only root may have folders renamed. */
    const char *options = ss_format(
        arena,
        "lowerdir=/proc/self/fd/%d,upperdir=/proc/self/fd/%d,workdir=/proc/self/fd/%d,index=off,"
        "volatile,%s",
        files[0], files[1], files[2], layers->in_user_namespace ? "userxattr" : "redirect_dir=on");
    bool is_mounted = mount("overlay", target, "overlay", 0, options) == 0;
    int reason = errno;
    for (size_t i = 0; i < SS_COUNT(paths); i++)
        if (files[i] >= 0)
            close(files[i]);
    errno = reason;
    return is_mounted;
}

bool ss_mount_read_only(const char *source, const char *target)
{
    /* struct mount_attr, which C libraries before glibc 2.36 lack; its first field sets flags. */
    uint64_t attributes[4] = {MS_RDONLY};
    if (mount(source, target, NULL, MS_BIND | MS_REC, NULL) != 0)
        return false;
    if (syscall(SYS_mount_setattr, AT_FDCWD, target, AT_RECURSIVE, attributes, sizeof attributes) ==
        0)
        return true;
    int reason = errno;
    SS_INVARIANT(umount2(target, MNT_DETACH) == 0);
    errno = reason;
    return false;
}

bool ss_mount_empty(const char *target)
{
    return mount("tmpfs", target, "tmpfs", MS_NOSUID, "mode=755") == 0;
}

ss_strings ss_mount_points(ss_arena *arena)
{
    ss_strings points = {0};
    FILE *table = setmntent("/proc/self/mounts", "r");
    if (!table)
        return points;
    for (const struct mntent *entry = getmntent(table); entry; entry = getmntent(table))
        SS_PUSH(arena, points, ss_copy_string(arena, entry->mnt_dir, strlen(entry->mnt_dir)));
    endmntent(table);
    return points;
}
