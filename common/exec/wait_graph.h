/* Who waits for whom. A node is a rank in a call that has started. It waits for each member that
 * has not started its side, and so for whatever holds that member up. */
#ifndef SS_EXEC_WAIT_GRAPH_H
#define SS_EXEC_WAIT_GRAPH_H

#include "common/exec/executor.h"
#include "common/exec/queue.h"

typedef struct ss_waiter {
    uint32_t rank;
    const ss_queued *call; /* its class's */
} ss_waiter;

/* The ranks that take part in a call, by index; a send or receive has the sender first. */
typedef struct ss_members {
    const uint32_t *at; /* or NULL, for `pair` */
    uint32_t count, pair[2];
} ss_members;

ss_members ss_members_of(const ss_executor *x, ss_waiter waiter);

static inline uint32_t ss_member_at(const ss_members *members, uint32_t index)
{
    return members->at ? members->at[index] : members->pair[index];
}

/* The side of the waiter's call that member `index` has started, or NULL. */
ss_queued *ss_started_side(const ss_executor *x, ss_waiter waiter, uint32_t index);

/* The first call that has yet to end, of the started group that keeps member `index` from starting
 * its side. NULL if nothing does: its host has stopped, or is free to go on. */
const ss_queued *ss_holdup(const ss_executor *x, ss_waiter waiter, uint32_t index);

/* The first call of a group that has yet to end. */
const ss_queued *ss_first_unended(const ss_queued *first);

#endif
