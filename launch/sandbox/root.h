/* The file system that the script sees. */
#ifndef SS_LAUNCH_ROOT_H
#define SS_LAUNCH_ROOT_H

#include "launch/sandbox/sandbox.h"

typedef struct ss_privileges {
    bool in_user_namespace;
    bool has_own_pids;
} ss_privileges;

/* Build it and move into it. The process must have a mount namespace of its own, and is of no
 * further use after a failure. */
ss_status ss_root_enter(ss_arena *arena, const ss_sandbox *sandbox, ss_privileges privileges,
                        ss_error *err);

#endif
