/* One class's streams. Work runs as it is enqueued unless its stream is blocked, by a call that has
 * not ended or by a wait for an event behind one. Only then is it kept.
 *
 *   default   WAIT e - compute - RECORD f        e's fence is on `gather`
 *   gather    [ all_gather ] - RECORD e          started: the matcher has it
 *   p2p       [ send | recv ]                    a group; not started until its communicator is
 * free
 */
#ifndef SS_EXEC_QUEUE_H
#define SS_EXEC_QUEUE_H

#include "common/exec/clock.h"

/* As with CUDA, whose own queue is shorter, the host blocks once this much work is waiting. */
#define SS_MOST_QUEUED 32768U

/* A point on a stream that it had not reached when the point was named. */
typedef struct ss_fence {
    struct ss_fence *next_spare;
    uint64_t number;
    uint32_t holders;
    uint16_t stream;
    bool is_reached;
    double seconds;
} ss_fence;

/* A time, which is not known while there is a fence. */
typedef struct ss_point {
    ss_fence *fence;
    double seconds;
} ss_point;

typedef struct ss_queued {
    struct ss_queued *next; /* on its stream, where a group's calls follow one another */
    const ss_op *op;
    ss_ticket ticket;
    ss_point after;    /* a wait's event, or the last group on a call's communicator */
    ss_fence *reaches; /* of a record, or of a group's first call */

    /* Calls. */
    struct ss_queued *first; /* of its group */
    uint64_t seq;
    bool has_ended, has_failed;
    /* These are kept in a group's first call. */
    bool has_started, is_posted;
    uint32_t unended;
    double opened, closed;   /* on the host's clock: before and after the group's launch */
    double arrival, entered; /* on the stream's: before and after it waits for communicators */

    /* Storage for an operation that does not last. */
    ss_op copy;
    SS_VEC(uint64_t) splits;
} ss_queued;

typedef struct ss_queued_list {
    ss_queued *head, *tail;
} ss_queued_list;

/* A class's side of a communicator. */
typedef struct ss_endpoint {
    uint64_t collectives, p2p_calls; /* enqueued so far */
    ss_point last_group;
    ss_queued *group;      /* that has started on it, or NULL */
    ss_queued *collective; /* the one of that group whose turn it is, or NULL */
    struct ss_team *team;  /* the matcher's */
} ss_endpoint;

typedef struct ss_queue {
    ss_arena *arena;
    const ss_plan *plan;
    ss_clock *clock;
    bool copies_ops;
    SS_VEC(ss_queued_list) streams;
    SS_VEC(uint16_t) blocked; /* the streams that hold work, ascending */
    SS_VEC(ss_point) events;
    SS_VEC(ss_endpoint) endpoints;
    ss_queued_list open_group;
    double group_bytes[3]; /* so far in the open group: collectives', sent and received */
    uint32_t count;        /* of the items that wait */
    uint64_t fences_made;
    ss_queued *spare_items;
    ss_fence *spare_fences;
} ss_queue;

/* A kernel, a record, a wait or a step's mark. */
void ss_queue_work(ss_queue *q, const ss_op *op);

/* Returns the call's group once that is whole, and otherwise NULL. */
ss_queued *ss_queue_call(ss_queue *q, const ss_op *op);

/* Run what can run. Returns a group that has thereby started, or NULL once nothing more can. */
ss_queued *ss_queue_advance(ss_queue *q);

ss_endpoint *ss_queue_endpoint(ss_queue *q, uint32_t comm);
ss_point *ss_queue_event(ss_queue *q, uint32_t event);

/* Whether its time is known. */
bool ss_point_is_reached(ss_queue *q, ss_point *point);

/* The started group that keeps a blocked stream from going on. */
const ss_queued *ss_queue_blocker(const ss_queue *q, uint16_t stream);

void ss_queue_describe(ss_queue *q, ss_loop_state *state);

static inline ss_queued *ss_next_in_group(const ss_queued *call)
{
    return call->op->call.grouped ? call->next : NULL;
}

#endif
