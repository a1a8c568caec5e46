/* Making up the same global batch from other micro-batches, or on other ranks. */
#ifndef SS_FIXES_BATCH_H
#define SS_FIXES_BATCH_H

#include "common/fixes/remedy.h"

typedef struct ss_batching {
    uint64_t batch, accumulate;
} ss_batching;

/* For this many data-parallel ranks, with at most `most` samples at once. False if there is none.
 */
bool ss_find_batching(const ss_job *job, uint64_t ranks, uint64_t most, ss_batching *batching_out);
const char *ss_describe_batching(ss_arena *arena, ss_batching batching);
void ss_set_batching(ss_advice *advice, ss_batching batching);

#endif
