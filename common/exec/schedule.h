/* Choosing which class moves next. The outcome is that of hosts that never stop at a call. But a
 * host pauses at each one for as long as any other class can move, so ranks that agree go in step
 * and next to nothing is queued. */
#ifndef SS_EXEC_SCHEDULE_H
#define SS_EXEC_SCHEDULE_H

#include "common/exec/executor.h"

/* Move the classes that were woken, and those that they wake, until all wait. */
void ss_run_woken(ss_executor *x);

/* Whether a host is paused, and no failure makes it pointless to go on. */
bool ss_can_run_ahead(const ss_executor *x);
void ss_run_ahead(ss_executor *x);

/* Whether the job is known to hang, and its last call to end has ended. Its figures and traces stop
 * there, without the work that hosts would go on to enqueue in vain. */
static inline bool ss_has_come_to_hang(const ss_executor *x)
{
    return x->foreseen->stall.status == SS_MATCH_HANG && x->outcome->calls >= x->foreseen->calls;
}

/* The walk reports its progress, and this says that it is over. */
void ss_end_progress(const ss_executor *x);

#endif
