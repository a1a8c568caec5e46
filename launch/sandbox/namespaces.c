/* Getting a process into namespaces of its own, by whichever way the kernel allows. */
#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launch/sandbox/root.h"

typedef struct verdict {
    ss_status status;
    ss_error err;
} verdict;

static bool write_setting(ss_arena *arena, pid_t process, const char *name, const char *value)
{
    int file = open(ss_format(arena, "/proc/%d/%s", process, name), O_WRONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool is_written = write(file, value, strlen(value)) > 0;
    close(file);
    return is_written;
}

/* Every id that this process knows, as itself. */
static const char *whole_map(ss_arena *arena, const char *name)
{
    ss_text map = {.arena = arena};
    char line[128];
    FILE *file = fopen(ss_format(arena, "/proc/self/%s", name), "re");
    while (file && fgets(line, sizeof line, file)) {
        char *rest = line;
        unsigned long first = strtoul(rest, &rest, 10);
        (void)strtoul(rest, &rest, 10);
        ss_text_printf(&map, "%lu %lu %lu\n", first, first, strtoul(rest, &rest, 10));
    }
    if (file)
        (void)fclose(file);
    return ss_text_string(&map);
}

/* Root may map everyone; an ordinary user only themselves. */
static bool map_ids(ss_arena *arena, pid_t child, const char *name, unsigned own)
{
    return (geteuid() == 0 && write_setting(arena, child, name, whole_map(arena, name))) ||
           write_setting(arena, child, name, ss_format(arena, "%u %u 1\n", own, own));
}

static bool map_user(ss_arena *arena, pid_t child)
{
    return write_setting(arena, child, "setgroups", "deny") &&
           map_ids(arena, child, "uid_map", geteuid()) &&
           map_ids(arena, child, "gid_map", getegid());
}

static ss_status raise_loopback(ss_error *err)
{
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    int handle = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (handle < 0 || ioctl(handle, SIOCSIFFLAGS, &request) != 0)
        return ss_fail(err, SS_EUNAVAILABLE, "cannot bring loopback up: %s", strerror(errno));
    close(handle);
    return SS_OK;
}

/* Returns only once the child is inside. */
static void settle_in(ss_arena *arena, const ss_sandbox *sandbox, ss_privileges privileges,
                      int parent)
{
    verdict own = {0};
    char go = 0;
    if (read(parent, &go, 1) != 1)
        _exit(1);
    own.status = sandbox->has_network ? SS_OK : raise_loopback(&own.err);
    if (own.status == SS_OK)
        own.status = ss_root_enter(arena, sandbox, privileges, &own.err);
    if (write(parent, &own, sizeof own) != sizeof own || own.status != SS_OK)
        _exit(1);
}

static ss_status await_child(ss_arena *arena, pid_t child, ss_privileges privileges, int channel,
                             ss_error *err)
{
    verdict its = {0};
    if (privileges.in_user_namespace && !map_user(arena, child))
        return ss_fail(err, SS_EUNAVAILABLE, "cannot map the user: %s", strerror(errno));
    if (write(channel, "", 1) != 1 || read(channel, &its, sizeof its) != sizeof its)
        return ss_fail(err, SS_EUNAVAILABLE, "its first process died");
    *err = its.err;
    return its.status;
}

static ss_status attempt(ss_arena *arena, const ss_sandbox *sandbox, ss_privileges privileges,
                         pid_t *child_out, ss_error *err)
{
    unsigned long flags = SIGCHLD | CLONE_NEWNS | CLONE_NEWIPC |
                          (sandbox->has_network ? 0 : CLONE_NEWNET) |
                          (privileges.has_own_pids ? CLONE_NEWPID : 0) |
                          (privileges.in_user_namespace ? CLONE_NEWUSER : 0);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return ss_fail(err, SS_ESYSTEM, "cannot make a socket: %s", strerror(errno));
    pid_t child = *child_out = (pid_t)syscall(SYS_clone, flags, NULL, NULL, NULL, NULL);
    ss_status status = SS_OK;
    if (child < 0)
        status = ss_fail(err, SS_EUNAVAILABLE, "cannot make namespaces: %s",
                         errno == ENOSPC ? "their limit is reached" : strerror(errno));
    close(ends[child == 0 ? 0 : 1]);
    if (child == 0)
        settle_in(arena, sandbox, privileges, ends[1]);
    else if (child > 0)
        status = await_child(arena, child, privileges, ends[0], err);
    close(ends[child == 0 ? 1 : 0]);
    if (child > 0 && status != SS_OK)
        (void)waitpid(child, NULL, 0);
    return status;
}

static bool setting_is(const char *path, char value)
{
    char found[2] = "";
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool is_so = read(file, found, 2) == 2 && found[0] == value && found[1] == '\n';
    close(file);
    return is_so;
}

static const char *what_to_enable(void)
{
    if (setting_is("/proc/sys/user/max_user_namespaces", '0'))
        return "Allow user namespaces with `sysctl user.max_user_namespaces=15000`";
    if (setting_is("/proc/sys/kernel/unprivileged_userns_clone", '0'))
        return "Allow user namespaces with `sysctl kernel.unprivileged_userns_clone=1`";
    if (setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", '1'))
        return "Allow user namespaces with `sysctl kernel.apparmor_restrict_unprivileged_userns=0`";
    return "It needs Linux 5.13, user namespaces and overlayfs; under Docker, start the container "
           "with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined`";
}

ss_status ss_sandbox_fork(ss_arena *arena, const ss_sandbox *sandbox, pid_t *child_out,
                          ss_error *err)
{
    /* A container that masks parts of /proc allows no new one, and so no process ids of our own. */
    static const ss_privileges ways[] = {
        {.has_own_pids = true},
        {.in_user_namespace = true, .has_own_pids = true},
        {.in_user_namespace = true},
    };
    if (sandbox->is_off) {
        *child_out = fork();
        return *child_out >= 0 ? SS_OK
                               : ss_fail(err, SS_ESYSTEM, "cannot fork: %s", strerror(errno));
    }
    ss_error why = {0};
    for (size_t i = geteuid() == 0 ? 0 : 1; i < SS_COUNT(ways); i++) {
        ss_status status = attempt(arena, sandbox, ways[i], child_out, &why);
        if (status != SS_EUNAVAILABLE) {
            *err = why;
            return status;
        }
    }
    return ss_fail(err, SS_EUNAVAILABLE,
                   "this kernel allows no sandbox (%s). %s. Or add --no-sandbox, and the script "
                   "will really overwrite files, with nonsense, and reach the network",
                   why.message, what_to_enable());
}
