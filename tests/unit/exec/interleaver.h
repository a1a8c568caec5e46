/* Trying every order in which a small plan's hosts and GPUs could take their steps. It shares no
 * code with the executor: it has no queues, and pairs calls by counting them beforehand. */
#ifndef SS_TESTS_EXEC_INTERLEAVER_H
#define SS_TESTS_EXEC_INTERLEAVER_H

#include "common/plan/plan.h"

#define INTERLEAVED_RANKS 4
#define INTERLEAVED_OPS 12

typedef struct interleavings {
    bool some_end, some_hang;
    uint32_t done[INTERLEAVED_RANKS]; /* a bit for each operation, in the last final state found */
} interleavings;

/* The plan has a program for each rank, and no loop. */
interleavings interleave(const ss_plan *plan);

#endif
