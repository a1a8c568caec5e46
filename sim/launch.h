/* Joining the other processes of an MPI launch. */
#ifndef SS_SIM_LAUNCH_H
#define SS_SIM_LAUNCH_H

#include <stdbool.h>

#include "common/base/peers.h"

/* Start MPI if a launcher started this process; otherwise it is alone, and MPI is never touched. */
ss_status ss_launch_join(const ss_peers **peers_out, ss_error *err);

/* Whether a launcher started this process. Its output then goes through the launcher. */
bool ss_launch_is_mpi(void);

/* Collective. Flush all output first: the first process to exit with a failure ends the rest. */
void ss_launch_leave(void);

/* End every process of the launch at once. */
_Noreturn void ss_launch_abort(int exit_code);

/* A failed MPI call leaves no way to agree on anything, so it is a panic. */
void ss_mpi_check(int code);

#endif
