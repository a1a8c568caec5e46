/* Handing calls to the backend, through the payload. */
#ifndef SS_EXEC_POST_H
#define SS_EXEC_POST_H

#include "common/exec/executor.h"
#include "common/exec/queue.h"

/* The simulator: the call at hand, with all its parties. */
void ss_transfer_matched(ss_executor *x);

/* Hardware: a class's whole group, unless it has it already. */
void ss_post_group(ss_class_state *c, ss_queued *first);

/* Tell the observer of the call at hand. */
void ss_show_matched(ss_executor *x);

#endif
