/* The allocator's state, and its dealings with the driver. Private to the allocator's files. */
#ifndef SS_EXEC_ALLOCATOR_SEGMENTS_H
#define SS_EXEC_ALLOCATOR_SEGMENTS_H

#include "common/base/size.h"
#include "common/exec/allocator_blocks.h"

#define SS_MIN_BLOCK_BYTES UINT64_C(512)
#define SS_SMALL_REQUEST_BYTES SS_MIB
#define SS_SMALL_SEGMENT_BYTES (2 * SS_MIB)  /* also the small pool's page */
#define SS_LARGE_SEGMENT_BYTES (20 * SS_MIB) /* also the large pool's page */

/* The small or the large blocks of one stream. Pools never lend to each other. */
typedef struct ss_pool {
    ss_block_set free;     /* by size */
    ss_block_set unmapped; /* by address */
} ss_pool;

typedef struct ss_stream_blocks {
    ss_pool pools[2];
    ss_block_set awaiting; /* by ticket; a block awaits one stream at a time */
    uint64_t completed;
} ss_stream_blocks;

struct ss_allocator {
    ss_arena *arena;
    ss_driver driver;
    uint64_t max_split_bytes;
    bool expandable;
    ss_allocator_stats stats;
    SS_VEC(ss_stream_blocks) streams;
    ss_block_set heads; /* by address */
    ss_block *spare;    /* recycled blocks, chained by `next` */
    uint32_t random;
    ss_memory_listener *listener;
    void *listener_context;
};

typedef struct ss_block_request {
    uint64_t bytes; /* a multiple of SS_MIN_BLOCK_BYTES */
    uint16_t stream;
    bool small;
} ss_block_request;

static inline ss_pool *ss_pool_of(ss_allocator *a, const ss_block *block)
{
    return &a->streams.at[block->stream].pools[block->small];
}

static inline void ss_allocator_notify(const ss_allocator *a, ss_memory_action action,
                                       uint64_t address, uint64_t bytes, uint16_t stream)
{
    if (a->listener)
        a->listener(a->listener_context, &(ss_memory_event){action, address, bytes, stream});
}

/* Cut a block that is in no set after `bytes`; return the rest, which is in no set either. */
ss_block *ss_block_split(ss_allocator *a, ss_block *block, uint64_t bytes);

/* Make a block that is in no set FREE or UNMAPPED, merge it with like neighbours and put the
 * result, which is returned, into its pool. */
ss_block *ss_block_shelve(ss_allocator *a, ss_block *block, ss_block_state state);

uint64_t ss_segment_bytes(const ss_block_request *request); /* what the driver is asked for */

/* Get memory from the driver. *block_out is then a FREE block that fits, or NULL if it refused. */
ss_status ss_segments_grow(ss_allocator *a, const ss_block_request *request, ss_block **block_out,
                           ss_error *err);

/* Release a segment that is one FREE block. */
ss_status ss_segment_release(ss_allocator *a, ss_block *block, ss_error *err);

/* Release every wholly free segment or page. */
ss_status ss_segments_trim(ss_allocator *a, ss_error *err);

#endif
