/* Listening to a plan as it runs, to draw it. */
#ifndef SS_EXEC_SPAN_H
#define SS_EXEC_SPAN_H

#include "common/plan/op.h"

/* A piece of work on a timeline, in seconds from the start. */
typedef struct ss_span {
    uint32_t rank;
    const ss_op *op;
    uint64_t seq; /* a call's number on its communicator */
    double start, end;
} ss_span;

struct ss_rank_state;

typedef struct ss_span_sink {
    void *context;
    /* A stream's spans come in the order queued. NULL: nobody is listening. */
    void (*add)(void *context, const ss_span *span);
    /* Optional, and called by the executor: as a rank comes to each operation, and with NULL once
     * it has stopped, while its memory still stands. */
    void (*watch)(void *context, const struct ss_rank_state *rank, const ss_op *op);
} ss_span_sink;

#endif
