/* Running commands so that none of their processes outlives the launch.
 *
 *     shardsim -- keeper -- first process -- the commands, and all that they start
 *                           (in the sandbox)
 *
 * The keeper has a session of its own, and waits for a pipe from shardsim to close, as it does
 * however shardsim ends. It then kills all that descends from it and closes the sandbox. */
#ifndef SS_LAUNCH_SUPERVISOR_H
#define SS_LAUNCH_SUPERVISOR_H

#include "launch/sandbox/sandbox.h"

typedef struct ss_command_line {
    ss_strings words;
    ss_strings environment; /* NAME=VALUE */
} ss_command_line;
typedef SS_VEC(ss_command_line) ss_command_lines;

typedef struct ss_supervisor {
    int output; /* to read: the commands' standard output and error; their input is empty */
    int exits;  /* readable when ss_supervisor_next_exit() will not wait */
    int lifeline;
    pid_t keeper;
} ss_supervisor;

typedef struct ss_command_exit {
    uint32_t command;
    int status; /* as waitpid() gives it */
} ss_command_exit;

/* Start the commands in an open sandbox, which is from now on the supervisor's to close, even after
 * a failure. After SS_OK, ss_supervisor_stop() must follow. */
ss_status ss_supervisor_start(ss_arena *arena, const ss_sandbox *sandbox,
                              const ss_command_lines *commands, ss_supervisor *supervisor_out,
                              ss_error *err);

/* The next command to end. Fails if the sandbox could not be made or a command could not start. */
ss_status ss_supervisor_next_exit(const ss_supervisor *supervisor, ss_command_exit *exit_out,
                                  ss_error *err);

/* Returns when no process and no scratch file is left. `output` stays open for what remains. */
void ss_supervisor_stop(ss_supervisor *supervisor);

#endif
