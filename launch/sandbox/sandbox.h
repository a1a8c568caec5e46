/* Where a rehearsed script runs: it sees the user's files through overlays that take its writes,
 * and has loopback only. This guards against accidents; it is no cage for hostile code. */
#ifndef SS_LAUNCH_SANDBOX_H
#define SS_LAUNCH_SANDBOX_H

#include <sys/types.h>

#include "common/base/text.h"

typedef struct ss_sandbox {
    /* The caller's choices. */
    bool is_off, has_network;
    const char *keep; /* the folder that keeps what the script writes; or NULL */

    /* Set by ss_sandbox_open(). */
    const char *directory; /* the working one */
    const char *scratch;   /* ours, for one launch */
    const char *sockets;   /* in it, and the same inside the sandbox */
    const char *cache;     /* really written, and lasts between launches; NULL if there is none */
    const char *upper;     /* takes the script's writes, under their absolute paths */
    const char *work;      /* overlayfs's own, on the same file system */
    ss_strings named;      /* the folders that the command and the environment name */
    int keep_lock;
} ss_sandbox;

/* Make the folders. On failure nothing is left; otherwise ss_sandbox_close() must follow, in any
 * process outside the sandbox, once nothing runs inside. */
ss_status ss_sandbox_open(ss_arena *arena, ss_sandbox *sandbox, const ss_strings *command,
                          ss_error *err);
void ss_sandbox_close(const ss_sandbox *sandbox);

/* fork(), with the child inside the sandbox and `*child_out` 0 there. SS_EUNAVAILABLE, in the
 * parent alone, says what the kernel refused and how to allow it. */
ss_status ss_sandbox_fork(ss_arena *arena, const ss_sandbox *sandbox, pid_t *child_out,
                          ss_error *err);

/* If the sandbox, and not the script, may be why a script failed with this message: what happened
 * and the way forward. Otherwise NULL. */
const char *ss_sandbox_limit(ss_arena *arena, const ss_sandbox *sandbox, const char *message);

#endif
