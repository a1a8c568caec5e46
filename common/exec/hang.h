/* Finding hangs: cycles and dead ends in the wait-for graph. */
#ifndef SS_EXEC_HANG_H
#define SS_EXEC_HANG_H

#include "common/exec/wait_graph.h"

/* Whether a call can never end, whatever the hosts that are free to go on do next. Waiting for a
 * rank that raised, ran out of memory or made a call that failed is no hang of its own.
 * `hang_out` may be NULL. */
bool ss_find_hang(const ss_executor *x, ss_collective_failure *hang_out);

/* Whether the call is sure not to end by `seconds` on the simulated clock. */
bool ss_outlasts(const ss_executor *x, ss_waiter waiter, double seconds);

#endif
