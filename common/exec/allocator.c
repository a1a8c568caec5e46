/* The policy of DeviceCachingAllocator in c10/cuda/CUDACachingAllocator.cpp: best fit within the
 * stream's own pool, then the driver, then the driver again after giving up what is cached. */
#include "common/exec/allocator_segments.h"

ss_allocator *ss_allocator_create(ss_arena *arena, ss_driver driver, uint64_t max_split_bytes,
                                  bool expandable)
{
    ss_allocator *a = SS_NEW(arena, ss_allocator, 1);
    a->arena = arena;
    a->driver = driver;
    /* PyTorch takes no lower limit, so a block at the limit is never part of a split segment. */
    a->max_split_bytes =
        max_split_bytes ? ss_max(max_split_bytes, SS_LARGE_SEGMENT_BYTES) : UINT64_MAX;
    a->expandable = expandable;
    return a;
}

static uint64_t growable_bytes(const ss_block *block)
{
    bool can_grow = block->next && block->next->state == SS_STATE_UNMAPPED;
    return block->bytes + (can_grow ? block->next->bytes : 0);
}

static ss_block *best_fit(const ss_allocator *a, const ss_block_request *request)
{
    const ss_block_set *free_blocks = &a->streams.at[request->stream].pools[request->small].free;
    ss_block *block = ss_block_set_from(free_blocks, request->bytes, 0);
    if (!block)
        return NULL;
    /* A block that can still grow is kept for last, but only while the next size up is better. */
    while (growable_bytes(block) > block->bytes) {
        ss_block *larger = ss_block_set_after(free_blocks, block);
        if (!larger || growable_bytes(larger) >= growable_bytes(block))
            break;
        block = larger;
    }
    if (request->bytes < a->max_split_bytes)
        return block->bytes < a->max_split_bytes ? block : NULL;
    return block->bytes - request->bytes < SS_LARGE_SEGMENT_BYTES ? block : NULL;
}

static bool should_split(const ss_allocator *a, const ss_block *block, uint64_t bytes)
{
    uint64_t rest = block->bytes - bytes;
    if (block->small || a->expandable)
        return rest >= SS_MIN_BLOCK_BYTES;
    return bytes < a->max_split_bytes && rest > SS_SMALL_REQUEST_BYTES;
}

static void complete_free(ss_allocator *a, ss_block *block)
{
    ss_allocator_notify(a, SS_MEMORY_FREE_COMPLETED, block->address, block->requested_bytes,
                        block->stream);
    a->stats.active -= block->bytes;
    ss_block_shelve(a, block, SS_STATE_FREE);
}

/* The smallest oversize block that would make up `bytes`, or else the largest there is. */
static ss_block *oversize_block(const ss_allocator *a, const ss_block_set *set, uint64_t bytes)
{
    ss_block *block = ss_block_set_from(set, bytes, 0);
    if (!block)
        block = ss_block_set_last(set);
    return block && block->bytes >= a->max_split_bytes ? block : NULL;
}

/* With max_split_size_mb, a refusal first costs only this pool's oversize blocks. */
static ss_status retry_without_oversize(ss_allocator *a, const ss_block_request *request,
                                        ss_block **block_out, ss_error *err)
{
    const ss_block_set *free_blocks = &a->streams.at[request->stream].pools[request->small].free;
    uint64_t wanted = ss_max(request->bytes, a->max_split_bytes);
    if (a->expandable || !oversize_block(a, free_blocks, wanted))
        return SS_OK;
    SS_TRY(a->driver.synchronize(a->driver.context, err));
    for (uint64_t released = 0; released < wanted;) {
        ss_block *block = oversize_block(a, free_blocks, wanted);
        if (!block)
            return SS_OK;
        released += block->bytes;
        SS_TRY(ss_segment_release(a, block, err));
    }
    return ss_segments_grow(a, request, block_out, err);
}

ss_status ss_allocator_empty_cache(ss_allocator *a, ss_error *err)
{
    SS_TRY(a->driver.synchronize(a->driver.context, err));
    SS_EACH (stream, a->streams) {
        while (stream->awaiting.root) {
            ss_block *block = ss_block_set_first(&stream->awaiting);
            ss_block_set_remove(&stream->awaiting, block);
            complete_free(a, block);
        }
    }
    return ss_segments_trim(a, err);
}

/* As in PyTorch, the retries ask only the driver: a block that the wait has freed inside a pinned
 * segment serves the next request, not this one. */
static ss_status ask_driver(ss_allocator *a, const ss_block_request *request, ss_block **block_out,
                            ss_error *err)
{
    SS_TRY(ss_segments_grow(a, request, block_out, err));
    if (!*block_out)
        SS_TRY(retry_without_oversize(a, request, block_out, err));
    if (*block_out)
        return SS_OK;
    SS_TRY(ss_allocator_empty_cache(a, err));
    a->stats.retries++;
    return ss_segments_grow(a, request, block_out, err);
}

static void hand_out(ss_allocator *a, ss_block *block, uint64_t bytes, uint64_t requested_bytes)
{
    ss_block_set_remove(&ss_pool_of(a, block)->free, block);
    block->state = SS_STATE_ALLOCATED;
    block->requested_bytes = requested_bytes;
    if (should_split(a, block, bytes))
        ss_block_shelve(a, ss_block_split(a, block, bytes), SS_STATE_FREE);

    ss_allocator_stats *stats = &a->stats;
    stats->allocated += block->bytes;
    stats->active += block->bytes;
    stats->peak_allocated = ss_max(stats->peak_allocated, stats->allocated);
    stats->peak_active = ss_max(stats->peak_active, stats->active);
    ss_allocator_notify(a, SS_MEMORY_ALLOC, block->address, requested_bytes, block->stream);
}

ss_status ss_allocator_take(ss_allocator *a, uint64_t bytes, uint16_t stream, ss_block **block_out,
                            uint64_t *asked_out, ss_error *err)
{
    SS_INVARIANT(bytes > 0);
    SS_EXTEND(a->arena, a->streams, stream + 1U);
    ss_block_request request = {.bytes = ss_round_up(bytes, SS_MIN_BLOCK_BYTES),
                                .stream = stream,
                                .small = bytes <= SS_SMALL_REQUEST_BYTES};
    ss_block *block = best_fit(a, &request);
    if (!block)
        SS_TRY(ask_driver(a, &request, &block, err));
    if (block)
        hand_out(a, block, request.bytes, bytes);
    else
        ss_allocator_notify(a, SS_MEMORY_OOM, 0, request.bytes, stream);
    *block_out = block;
    *asked_out = ss_segment_bytes(&request);
    return SS_OK;
}

/* Or else let it await the first stream that has yet to complete its ticket. */
static void free_when_idle(ss_allocator *a, ss_block *block)
{
    for (size_t stream = 0; stream < block->busy_until.count; stream++) {
        uint64_t ticket = block->busy_until.at[stream];
        if (ticket <= a->streams.at[stream].completed)
            continue;
        block->state = SS_STATE_AWAITING;
        ss_block_set_insert(&a->streams.at[stream].awaiting, block, ticket);
        return;
    }
    complete_free(a, block);
}

void ss_allocator_give(ss_allocator *a, ss_block *block, const uint64_t *busy_until, size_t streams)
{
    SS_INVARIANT(block->state == SS_STATE_ALLOCATED);
    ss_allocator_notify(a, SS_MEMORY_FREE_REQUESTED, block->address, block->requested_bytes,
                        block->stream);
    a->stats.allocated -= block->bytes;
    SS_EXTEND(a->arena, a->streams, streams);
    block->busy_until.count = 0;
    for (size_t stream = 0; stream < streams; stream++)
        SS_PUSH(a->arena, block->busy_until, busy_until[stream]);
    free_when_idle(a, block);
}

void ss_allocator_completed(ss_allocator *a, const uint64_t *completed, size_t streams)
{
    SS_EXTEND(a->arena, a->streams, streams);
    for (size_t i = 0; i < streams; i++)
        a->streams.at[i].completed = ss_max(a->streams.at[i].completed, completed[i]);
    SS_EACH (stream, a->streams) {
        while (stream->awaiting.root) {
            ss_block *block = ss_block_set_first(&stream->awaiting);
            if (block->key > stream->completed)
                break;
            ss_block_set_remove(&stream->awaiting, block);
            free_when_idle(a, block);
        }
    }
}

static void describe_block(const ss_block *block, ss_loop_state *state)
{
    ss_state_exact(state, block->bytes << 3 | block->state);
    if (block->state == SS_STATE_AWAITING)
        SS_EACH (ticket, block->busy_until)
            ss_state_stamp(state, *ticket);
}

void ss_allocator_describe(ss_allocator *a, ss_loop_state *state)
{
    uint32_t number = 0;
    for (const ss_block *head = ss_block_set_first(&a->heads); head;
         head = ss_block_set_after(&a->heads, head)) {
        ss_state_exact(state, 2U * head->stream + head->small);
        for (ss_block *block = head->next; block; block = block->next) {
            block->number = ++number;
            describe_block(block, state);
        }
    }
    SS_EACH (stream, a->streams)
        ss_state_stamp(state, stream->completed);
    ss_state_counter(state, &a->stats.retries);
}

uint32_t ss_block_number(const ss_block *block)
{
    return block->number;
}

void ss_allocator_listen(ss_allocator *a, ss_memory_listener *listener, void *context)
{
    a->listener = listener;
    a->listener_context = context;
}

const ss_allocator_stats *ss_allocator_statistics(const ss_allocator *a)
{
    return &a->stats;
}

uint64_t ss_block_address(const ss_block *block)
{
    return block->address;
}

uint64_t ss_block_bytes(const ss_block *block)
{
    return block->bytes;
}
