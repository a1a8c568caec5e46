/* A class's host thread, one operation at a time. */
#ifndef SS_EXEC_HOST_H
#define SS_EXEC_HOST_H

#include "common/exec/executor.h"

static inline bool ss_host_runs(const ss_class_state *c)
{
    return !c->wait && !c->ended && !c->halted && !c->executor->stopped;
}

/* The host must be running. After a call it pauses, and its streams have yet to be advanced. */
void ss_host_take(ss_class_state *c, const ss_op *op);
void ss_host_end(ss_class_state *c);

/* End the host's wait, if what it waits for has come. */
void ss_host_poll(ss_class_state *c);

/* Let a paused host go on past its call, as a real one would have at once. */
void ss_host_resume(ss_class_state *c);

void ss_show_to_watcher(const ss_class_state *c, const ss_op *op);

#endif
