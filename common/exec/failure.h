/* Writing down a call that went wrong. */
#ifndef SS_EXEC_FAILURE_H
#define SS_EXEC_FAILURE_H

#include "common/exec/wait_graph.h"

/* As it stands in the waiter's instance of the communicator. */
ss_collective_failure ss_describe_failure(const ss_executor *x, ss_waiter waiter,
                                          ss_match_status status);

/* Keep the earlier of two, so that the order in which they are found does not matter. */
void ss_keep_earlier_failure(ss_collective_failure *kept, const ss_collective_failure *found);

#endif
