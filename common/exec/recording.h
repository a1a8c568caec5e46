/* What one rank did, in enough detail to draw it. Its size is bounded however long the job runs.
 * Operations are given as places in the rank's program, so that it can be sent between processes.
 */
#ifndef SS_EXEC_RECORDING_H
#define SS_EXEC_RECORDING_H

#include "common/exec/allocator.h"
#include "common/exec/outcome.h"

/* Only the latest are kept. */
#define SS_RECORDED_STEPS 4U
#define SS_RECORDED_ACTIVITIES 100000U
#define SS_RECORDED_MEMORY_RECORDS 100000U

/* A kernel, a collective, or work on the host. Times are seconds from the start. */
typedef struct ss_activity {
    uint32_t op;
    bool is_stuck; /* a collective that never ends, so `end` is only `start` */
    uint64_t step; /* from 1; 0 outside a step */
    uint64_t seq;  /* of a collective */
    double queued, start, end;
    uint64_t allocated, reserved; /* on its GPU as it is queued */
} ss_activity;

typedef struct ss_memory_record {
    ss_memory_event event;
    uint32_t op;
    uint8_t device;
} ss_memory_record;

typedef struct ss_held_block {
    ss_block_view view;
    int32_t op; /* that allocated it, if it is in use; or SS_NONE */
} ss_held_block;

typedef struct ss_held_segment {
    ss_segment_view view; /* without its blocks, which are the recording's next `block_count` */
    size_t block_count;
    uint8_t device;
} ss_held_segment;

typedef struct ss_recording {
    uint32_t rank;
    uint32_t reached; /* how much of its program ran, in places */
    bool lacks_early_activities;
    SS_VEC(ss_activity) activities; /* in the order queued */

    /* The rest is empty unless memory was recorded. */
    uint32_t places_per_level;
    SS_VEC(ss_gpu_memory) levels; /* see ss_level_index() */
    SS_VEC(ss_memory_record) records;
    SS_VEC(ss_held_segment) segments; /* at the end */
    SS_VEC(ss_held_block) blocks;
} ss_recording;
typedef SS_VEC(ss_recording) ss_recordings;

/* Where `levels` has the most that a GPU held after a place, in any round of a loop. */
static inline size_t ss_level_index(const ss_plan *plan, const ss_recording *recording,
                                    uint32_t place, uint32_t device)
{
    return (size_t)(place / recording->places_per_level) * plan->machine.cluster.gpus_per_rank +
           device;
}

#endif
