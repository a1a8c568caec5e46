/* An ordinary user may not put an overlay on a folder that has mounts below it, so not on "/".
 * Such folders are rebuilt, entry by entry, in a skeleton, which is the lower layer of the new
 * root. Every other folder gets an overlay of its own, or failing that is shown read-only:
 *
 *     /            skeleton, since /proc and /data/scratch are mounts
 *     /bin           a copy of the link
 *     /home          an overlay
 *     /data          skeleton
 *     /data/notes      a copy of the small file; a large one is read-only
 *     /data/scratch    an overlay
 */
#include "launch/sandbox/root.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/size.h"
#include "launch/sandbox/folders.h"
#include "launch/sandbox/layers.h"

#define LARGEST_COPY (16 * SS_MIB)
#define MOST_COPIED (128 * SS_MIB)

typedef struct builder {
    ss_arena *arena;
    const ss_sandbox *sandbox;
    ss_layers layers;
    const char *stage, *skeleton, *root;
    ss_strings mounts;
    ss_strings folders, files; /* to mount once the skeleton is whole */
    uint64_t copied;
    ss_error *err;
} builder;

static ss_status must(const builder *b, bool is_done, const char *verb, const char *path)
{
    if (is_done)
        return SS_OK;
    return ss_fail(b->err, errno == ENOSPC || errno == EDQUOT ? SS_ESYSTEM : SS_EUNAVAILABLE,
                   "cannot %s %s: %s", verb, path, strerror(errno));
}

static const char *inside(const builder *b, const char *path)
{
    return ss_path_join(b->arena, b->root, path);
}

static bool has_mounts_below(const builder *b, const char *folder)
{
    SS_EACH (point, b->mounts)
        if (ss_path_is_below(*point, folder))
            return true;
    return false;
}

/* A folder that cannot be listed may still be passed through. */
static void add_ways_to(const builder *b, const ss_strings *paths, const char *folder,
                        ss_strings *names)
{
    SS_EACH (path, *paths) {
        if (!ss_path_is_below(*path, folder))
            continue;
        const char *rest = *path + strlen(folder);
        rest += strspn(rest, "/");
        ss_strings_add_once(b->arena, names, ss_copy_string(b->arena, rest, strcspn(rest, "/")));
    }
}

static bool append_file(int to, const char *path)
{
    int from = open(path, O_RDONLY | O_CLOEXEC);
    if (from < 0)
        return false;
    ssize_t sent = 1;
    while (sent > 0)
        sent = sendfile(to, from, NULL, LARGEST_COPY);
    close(from);
    return sent == 0;
}

static void rebuild_file(builder *b, const char *path, const struct stat *status)
{
    int copy = open(ss_path_join(b->arena, b->skeleton, path), O_WRONLY | O_CREAT | O_CLOEXEC,
                    status->st_mode & ACCESSPERMS);
    if (copy < 0)
        return;
    uint64_t bytes = status->st_size;
    if (access(path, W_OK) == 0 && bytes <= LARGEST_COPY && b->copied + bytes <= MOST_COPIED &&
        append_file(copy, path)) {
        b->copied += bytes;
        (void)futimens(copy, (struct timespec[]){status->st_atim, status->st_mtim});
    } else {
        SS_PUSH(b->arena, b->files, path);
    }
    close(copy);
}

static bool rebuild_link(const builder *b, const char *path)
{
    char target[PATH_MAX] = "";
    return readlink(path, target, sizeof target - 1) > 0 &&
           symlink(target, ss_path_join(b->arena, b->skeleton, path)) == 0;
}

static bool is_the_kernels(const char *path)
{
    return ss_equal(path, "/proc") || ss_equal(path, "/sys") || ss_equal(path, "/dev");
}

/* What this user cannot look at is left out, as are sockets, pipes and devices. */
static void rebuild(builder *b, const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return;
    if (S_ISLNK(status.st_mode))
        (void)rebuild_link(b, path);
    if (S_ISREG(status.st_mode))
        rebuild_file(b, path, &status);
    if (!S_ISDIR(status.st_mode) || !ss_mirror_folder(b->arena, b->skeleton, path) ||
        is_the_kernels(path))
        return;
    if (!has_mounts_below(b, path)) {
        if (access(path, X_OK) == 0)
            SS_PUSH(b->arena, b->folders, path);
        return;
    }
    ss_strings names = ss_dir_list(b->arena, path, SIZE_MAX);
    add_ways_to(b, &b->mounts, path, &names);
    add_ways_to(b, &b->sandbox->named, path, &names);
    SS_EACH (name, names)
        rebuild(b, ss_path_join(b->arena, path, *name));
}

static bool is_read_only(const char *path)
{
    struct statvfs system;
    return statvfs(path, &system) == 0 && (system.f_flag & ST_RDONLY);
}

static ss_status mount_folder(builder *b, const char *folder)
{
    const char *target = ss_path_join(b->arena, b->skeleton, folder);
    errno = 0;
    if (!is_read_only(folder) && ss_layers_mount(&b->layers, folder, folder, target))
        return SS_OK;
    SS_TRY(must(b, errno != ENOSPC && errno != EDQUOT, "write in", b->sandbox->upper));
    (void)ss_mount_read_only(folder, target);
    return SS_OK;
}

/* The root's upper layer holds the others', which the kernel allows quietly only if it comes last.
 * So the others wait on the skeleton. */
static ss_status mount_user_files(builder *b)
{
    SS_EACH (folder, b->folders)
        SS_TRY(mount_folder(b, *folder));
    SS_TRY(must(b, ss_layers_mount(&b->layers, b->skeleton, "/", b->root), "mount an overlay in",
                b->sandbox->upper));
    SS_EACH (folder, b->folders)
        if (ss_dir_exists(inside(b, *folder)))
            (void)mount(ss_path_join(b->arena, b->skeleton, *folder), inside(b, *folder), NULL,
                        MS_MOVE, NULL);
    SS_EACH (file, b->files)
        if (access(ss_path_join(b->arena, b->sandbox->upper, *file), F_OK) != 0)
            (void)ss_mount_read_only(*file, inside(b, *file));
    return SS_OK;
}

static bool bind_file(const char *source, const char *target)
{
    return (mknod(target, S_IFREG, 0) == 0 || errno == EEXIST) &&
           mount(source, target, NULL, MS_BIND, NULL) == 0;
}

/* Data that the user put in shared memory is seen, and what the script puts there stays in memory.
 */
static bool mount_shared_memory(const builder *b)
{
    const char *target = inside(b, "/dev/shm");
    ss_layers layers = {.arena = b->arena,
                        .upper = ss_path_join(b->arena, b->stage, "files"),
                        .work = ss_path_join(b->arena, b->stage, "work"),
                        .in_user_namespace = b->layers.in_user_namespace};
    return ss_dir_make(b->arena, target) && ss_dir_make(b->arena, layers.upper) &&
           (ss_layers_mount(&layers, "/dev/shm", "/dev/shm", target) || ss_mount_empty(target));
}

/* No disk and no real GPU. */
static ss_status mount_devices(const builder *b)
{
    static const char *const devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                          "/dev/random", "/dev/urandom", "/dev/tty"};
    static const char *const links[][2] = {{"/dev/fd", "/proc/self/fd"},
                                           {"/dev/stdin", "/proc/self/fd/0"},
                                           {"/dev/stdout", "/proc/self/fd/1"},
                                           {"/dev/stderr", "/proc/self/fd/2"},
                                           {"/dev/ptmx", "pts/ptmx"}};
    SS_TRY(must(b, ss_mount_empty(inside(b, "/dev")), "mount", "/dev"));
    for (size_t i = 0; i < SS_COUNT(devices); i++)
        if (access(devices[i], F_OK) == 0)
            SS_TRY(must(b, bind_file(devices[i], inside(b, devices[i])), "mount", devices[i]));
    for (size_t i = 0; i < SS_COUNT(links); i++)
        SS_TRY(must(b, symlink(links[i][1], inside(b, links[i][0])) == 0, "make", links[i][0]));
    if (ss_dir_make(b->arena, inside(b, "/dev/pts")))
        (void)mount("devpts", inside(b, "/dev/pts"), "devpts", 0, "newinstance,ptmxmode=666");
    return must(b, mount_shared_memory(b), "mount", "/dev/shm");
}

static ss_status mount_kernel_files(const builder *b, bool has_own_pids)
{
    const char *proc = inside(b, "/proc"), *settings = inside(b, "/proc/sys");
    SS_TRY(must(b,
                has_own_pids
                    ? mount("proc", proc, "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0
                    : mount("/proc", proc, NULL, MS_BIND | MS_REC, NULL) == 0,
                "mount", "/proc"));
    SS_TRY(must(b, ss_mount_read_only(settings, settings), "protect", "/proc/sys"));
    if (ss_dir_exists("/sys"))
        SS_TRY(must(b, ss_mount_read_only("/sys", inside(b, "/sys")), "mount", "/sys"));
    return mount_devices(b);
}

/* Ranks meet at this machine's name, whose usual address is not on loopback. */
static bool resolve_own_name(const builder *b)
{
    char name[HOST_NAME_MAX + 1] = "";
    const char *hosts = ss_path_join(b->arena, b->stage, "hosts");
    int file = gethostname(name, sizeof name - 1) == 0 ? creat(hosts, DEFFILEMODE) : -1;
    if (file < 0)
        return false;
    const char *lines = ss_format(
        b->arena, "127.0.0.1 localhost %s\n::1 ip6-localhost\n::ffff:127.0.0.1 ip4-localhost\n",
        name);
    bool is_written = write(file, lines, strlen(lines)) > 0;
    close(file);
    return is_written && ss_mount_read_only(hosts, inside(b, "/etc/hosts"));
}

static ss_status share(const builder *b, const char *folder)
{
    const char *target = inside(b, folder);
    return must(b, ss_dir_make(b->arena, target) && mount(folder, target, NULL, MS_BIND, NULL) == 0,
                "share", folder);
}

/* A script that walks a folder must not come upon the layers themselves. */
static ss_status mount_own_folders(const builder *b)
{
    const ss_sandbox *sandbox = b->sandbox;
    if (sandbox->cache)
        SS_TRY(share(b, sandbox->cache));
    if (sandbox->keep)
        (void)ss_mount_empty(inside(b, sandbox->keep));
    (void)ss_mount_empty(inside(b, sandbox->scratch));
    if (!sandbox->has_network)
        (void)resolve_own_name(b);
    return share(b, sandbox->sockets);
}

static ss_status make_stage(builder *b)
{
    b->stage = ss_path_join(b->arena, b->sandbox->scratch, "stage");
    b->skeleton = ss_path_join(b->arena, b->stage, "skeleton");
    b->root = ss_path_join(b->arena, b->stage, "root");
    return must(b,
                ss_dir_make(b->arena, b->stage) && ss_mount_empty(b->stage) &&
                    ss_dir_make(b->arena, b->skeleton) && ss_dir_make(b->arena, b->root),
                "mount", b->stage);
}

static ss_status move_in(const builder *b)
{
    SS_TRY(must(b,
                chdir(b->root) == 0 && syscall(SYS_pivot_root, ".", ".") == 0 &&
                    umount2(".", MNT_DETACH) == 0,
                "change", "the root"));
    return must(b, chdir(b->sandbox->directory) == 0, "enter", b->sandbox->directory);
}

ss_status ss_root_enter(ss_arena *arena, const ss_sandbox *sandbox, ss_privileges privileges,
                        ss_error *err)
{
    builder b = {
        .arena = arena,
        .sandbox = sandbox,
        .layers = {.arena = arena,
                   .upper = sandbox->upper,
                   .work = ss_format(arena, "%s/%d%d", sandbox->work, privileges.in_user_namespace,
                                     privileges.has_own_pids),
                   .in_user_namespace = privileges.in_user_namespace},
        .mounts = ss_mount_points(arena),
        .err = err};
    SS_TRY(must(&b, b.mounts.count, "read", "/proc/self/mounts"));
    SS_TRY(must(&b, mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0, "mount on", "/"));
    if (geteuid() != 0)
        SS_EACH (folder, sandbox->named)
            ss_layers_prepare(&b.layers, *folder);
    SS_TRY(make_stage(&b));
    rebuild(&b, "/");
    SS_TRY(mount_user_files(&b));
    SS_TRY(mount_kernel_files(&b, privileges.has_own_pids));
    SS_TRY(mount_own_folders(&b));
    return move_in(&b);
}
