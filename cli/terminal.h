/* Finding out whether a person is watching. */
#ifndef SS_CLI_TERMINAL_H
#define SS_CLI_TERMINAL_H

#include <stdbool.h>
#include <sys/types.h>

/* False under mpirun, which gives its processes a terminal wherever its own output goes. */
bool ss_stdout_is_terminal(void);

bool ss_stdout_takes_colour(void);

typedef struct ss_terminal {
    int file;    /* -1 if there is none */
    pid_t group; /* the process group that the user's shell started */
} ss_terminal;

/* The terminal that standard error ends up on, if it can be redrawn. The caller closes it. */
ss_terminal ss_terminal_open(void);

/* False while the shell runs the command as a background job. */
bool ss_terminal_is_ours(ss_terminal terminal);

#endif
