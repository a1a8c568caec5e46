/* Matching calls, as NCCL does: by their order alone. Collectives pair up in their order on a
 * communicator, and sends and receives in their order between two ranks of it. */
#ifndef SS_EXEC_MATCHER_H
#define SS_EXEC_MATCHER_H

#include "common/exec/executor.h"
#include "common/exec/queue.h"

/* A class's group has started. End each call that was only waiting for it, and wake its parties. */
void ss_match_group(ss_class_state *c, ss_queued *first);

/* Hand a group to hardware and take it as ended, whatever the other ranks do. */
void ss_pass_unchecked(ss_class_state *c, ss_queued *first);

#endif
