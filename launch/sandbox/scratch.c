/* The folders of one launch: where the script's writes go, and what remains of them. */
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "launch/sandbox/folders.h"
#include "launch/sandbox/sandbox.h"

#define KEEP_MARK ".shardsim"
#define LONGEST_PARENT 70 /* so that a socket's path fits its 108 bytes */
#define ZFS_MAGIC 0x2fc12fc1

static const char *find_cache(ss_arena *arena)
{
    const char *base = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (!base || base[0] != '/')
        base = home && home[0] == '/' ? ss_path_join(arena, home, ".cache") : NULL;
    const char *cache = base ? ss_path_join(arena, base, "shardsim") : NULL;
    if (!cache || !ss_dir_make(arena, cache) || access(cache, W_OK) != 0)
        return NULL;
    return ss_path_resolve(arena, cache);
}

/* Network file systems, and a container's own overlay, cannot be an overlay's upper layer. */
static bool takes_overlay(const char *folder)
{
    static const uint32_t kinds[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,  BTRFS_SUPER_MAGIC,
                                     TMPFS_MAGIC,      F2FS_SUPER_MAGIC, ZFS_MAGIC};
    struct statfs system;
    if (statfs(folder, &system) != 0)
        return false;
    for (size_t i = 0; i < SS_COUNT(kinds); i++)
        if ((uint32_t)system.f_type == kinds[i])
            return true;
    return false;
}

static ss_status make_scratch(ss_arena *arena, ss_sandbox *sandbox, ss_error *err)
{
    const char *choices[] = {getenv("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm"};
    for (size_t i = 0; i < SS_COUNT(choices); i++) {
        const char *parent = choices[i] ? ss_path_resolve(arena, choices[i]) : NULL;
        if (!parent || strlen(parent) > LONGEST_PARENT || access(parent, W_OK) != 0 ||
            !(sandbox->is_off || takes_overlay(parent)))
            continue;
        sandbox->scratch = mkdtemp(ss_format(arena, "%s/shardsim-XXXXXX", parent));
        if (sandbox->scratch)
            return SS_OK;
        return ss_fail(err, SS_ESYSTEM, "cannot make a folder in %s: %s; set TMPDIR to another",
                       parent, strerror(errno));
    }
    return ss_fail(err, SS_EUNAVAILABLE,
                   "found no folder for what the script writes; set TMPDIR to one on a local disk, "
                   "with a path of at most %d characters",
                   LONGEST_PARENT);
}

/* The folder becomes an overlay's upper layer, so it must hold nothing else of the user's. */
static ss_status open_keep(ss_arena *arena, ss_sandbox *sandbox, ss_error *err)
{
    const char *given = sandbox->keep;
    const char *keep = ss_dir_make(arena, given) ? ss_path_resolve(arena, given) : NULL;
    if (!keep || !ss_dir_exists(keep))
        return ss_fail(err, SS_EINPUT, "--keep %s: %s", given, strerror(keep ? ENOTDIR : errno));
    const char *mark = ss_path_join(arena, keep, KEEP_MARK);
    if (!ss_dir_exists(mark) && ss_dir_list(arena, keep, 1).count)
        return ss_fail(err, SS_EINPUT,
                       "--keep %s holds other files; give a new or empty folder, or one that an "
                       "earlier launch kept",
                       given);
    if (ss_equal(sandbox->directory, keep) || ss_path_is_below(sandbox->directory, keep))
        return ss_fail(err, SS_EINPUT, "--keep %s holds the working directory; give another",
                       given);
    if (!takes_overlay(keep))
        return ss_fail(err, SS_EUNAVAILABLE,
                       "--keep %s is on a file system that cannot hold an overlay; give a folder "
                       "on a local disk",
                       given);
    int lock = ss_dir_make(arena, mark) ? open(mark, O_RDONLY | O_CLOEXEC) : -1;
    if (lock < 0)
        return ss_fail(err, SS_ESYSTEM, "cannot write in %s: %s", given, strerror(errno));
    if (flock(lock, LOCK_EX | LOCK_NB) != 0) {
        close(lock);
        return ss_fail(err, SS_EINPUT, "--keep %s is in use by another launch", given);
    }
    sandbox->keep_lock = lock;
    sandbox->keep = keep;
    sandbox->upper = ss_path_join(arena, keep, "files");
    sandbox->work = ss_path_join(arena, mark, "work");
    ss_dir_remove(sandbox->work);
    return SS_OK;
}

/* Note the deepest folder that exists on the way to `path`. Looking also wakes an automounter. */
static void name_folder(ss_arena *arena, ss_sandbox *sandbox, const char *path)
{
    if (path[0] != '/')
        path = ss_path_join(arena, sandbox->directory, path);
    const char *found = ss_path_resolve(arena, path);
    for (; !found; found = ss_path_resolve(arena, path))
        path = ss_path_parent(arena, path);
    ss_strings_add_once(arena, &sandbox->named,
                        ss_dir_exists(found) ? found : ss_path_parent(arena, found));
}

static void name_folders(ss_arena *arena, ss_sandbox *sandbox, const ss_strings *command)
{
    name_folder(arena, sandbox, sandbox->directory);
    SS_EACH (word, *command) {
        const char *equals = strchr(*word, '=');
        name_folder(arena, sandbox, equals ? equals + 1 : *word);
    }
    for (char **variable = environ; *variable; variable++) {
        const char *equals = strchr(*variable, '=');
        if (equals && equals[1] == '/')
            name_folder(arena, sandbox, equals + 1);
    }
}

static ss_status make_folders(ss_arena *arena, ss_sandbox *sandbox, ss_error *err)
{
    sandbox->sockets = ss_path_join(arena, sandbox->scratch, "run");
    sandbox->upper = ss_path_join(arena, sandbox->scratch, "files");
    sandbox->work = ss_path_join(arena, sandbox->scratch, "work");
    if (sandbox->keep)
        SS_TRY(open_keep(arena, sandbox, err));
    const char *folders[] = {sandbox->sockets, sandbox->upper, sandbox->work};
    for (size_t i = 0; i < SS_COUNT(folders); i++)
        if (!ss_dir_make(arena, folders[i]))
            return ss_fail(err, SS_ESYSTEM, "cannot make %s: %s", folders[i], strerror(errno));
    return SS_OK;
}

ss_status ss_sandbox_open(ss_arena *arena, ss_sandbox *sandbox, const ss_strings *command,
                          ss_error *err)
{
    sandbox->keep_lock = -1;
    if (sandbox->is_off && sandbox->keep)
        return ss_fail(err, SS_EINPUT,
                       "--keep needs the sandbox; under --no-sandbox the script's files stay where "
                       "it writes them");
    sandbox->directory = ss_path_resolve(arena, ".");
    if (!sandbox->directory)
        return ss_fail(err, SS_EINPUT, "cannot find the working directory: %s", strerror(errno));
    sandbox->cache = find_cache(arena);
    name_folders(arena, sandbox, command);
    SS_TRY(make_scratch(arena, sandbox, err));
    ss_status status = make_folders(arena, sandbox, err);
    if (status != SS_OK)
        ss_sandbox_close(sandbox);
    return status;
}

/* Whether the script removed or renamed the user's folder of this name. */
static bool replaces_original(const char *path)
{
    static const char *const marks[] = {"user.overlay.opaque", "trusted.overlay.opaque",
                                        "trusted.overlay.redirect"};
    for (size_t i = 0; i < SS_COUNT(marks); i++)
        if (lgetxattr(path, marks[i], NULL, 0) >= 0)
            return true;
    return false;
}

/* Take out the folders that only mirror the user's, so that what the script wrote is plain to see,
 * and let the user remove the rest. */
static void prune(ss_arena *arena, const char *upper, const char *original)
{
    const char *path = ss_path_join(arena, upper, original);
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISDIR(status.st_mode) || !ss_dir_exists(original))
        return;
    (void)chmod(path, status.st_mode | S_IRWXU);
    if (replaces_original(path))
        return;
    ss_strings names = ss_dir_list(arena, path, SIZE_MAX);
    SS_EACH (name, names)
        prune(arena, upper, ss_path_join(arena, original, *name));
    (void)rmdir(path);
}

void ss_sandbox_close(const ss_sandbox *sandbox)
{
    if (sandbox->keep_lock >= 0) {
        ss_arena *arena = ss_arena_create();
        prune(arena, sandbox->upper, "/");
        ss_arena_free(arena);
        ss_dir_remove(sandbox->work);
        close(sandbox->keep_lock);
    }
    ss_dir_remove(sandbox->scratch);
}
