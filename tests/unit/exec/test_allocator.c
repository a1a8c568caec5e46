#include "common/base/size.h"
#include "common/exec/allocator.h"
#include "tests/unit/harness.h"

#define STREAMS 8
#define MIB(count) ((uint64_t)(count)*SS_MIB)

/* A GPU of a given capacity, whose driver hands out rising addresses. */
static struct {
    ss_arena *arena;
    ss_allocator *allocator;
    const ss_allocator_stats *stats;
    uint64_t capacity, used, next_address, synchronizations, asked;
    bool broken;
    SS_VEC(ss_memory_event) events;
    ss_error err;
} gpu;

static ss_status reserve(void *context, uint64_t bytes, uint64_t *address_out, ss_error *err)
{
    (void)context;
    if (gpu.broken)
        return ss_fail(err, SS_ESYSTEM, "the GPU fell off the bus");
    *address_out = 0;
    if (bytes <= gpu.capacity - gpu.used) {
        *address_out = gpu.next_address;
        gpu.next_address += bytes;
        gpu.used += bytes;
    }
    return SS_OK;
}

static ss_status release(void *context, uint64_t address, uint64_t bytes, ss_error *err)
{
    (void)context, (void)address, (void)err;
    ck_assert_uint_le(bytes, gpu.used);
    ck_assert_uint_gt(gpu.synchronizations, 0);
    gpu.used -= bytes;
    return SS_OK;
}

static ss_status synchronize(void *context, ss_error *err)
{
    (void)context, (void)err;
    gpu.synchronizations++;
    return SS_OK;
}

static void start(uint64_t capacity, uint64_t max_split_bytes, bool expandable)
{
    memset(&gpu, 0, sizeof gpu);
    gpu.arena = ss_test_arena();
    gpu.capacity = capacity;
    gpu.next_address = SS_GIB;
    ss_driver driver = {NULL, reserve, release, synchronize};
    gpu.allocator = ss_allocator_create(gpu.arena, driver, max_split_bytes, expandable);
    gpu.stats = ss_allocator_statistics(gpu.allocator);
}

/* Every test ends by showing that nothing stays with the allocator. */
static void stop(void)
{
    gpu.synchronizations++;
    SS_ASSERT_OK(ss_allocator_destroy(gpu.allocator, &gpu.err), gpu.err);
    ck_assert_uint_eq(gpu.used, 0);
    ck_assert_uint_eq(gpu.stats->reserved, 0);
}

static ss_block *try_take(uint64_t bytes, uint16_t stream)
{
    ss_block *block = NULL;
    if (ss_allocator_take(gpu.allocator, bytes, stream, &block, &gpu.asked, &gpu.err) != SS_OK)
        ck_abort_msg("%s", gpu.err.message);
    return block;
}

static ss_block *take(uint64_t bytes)
{
    ss_block *block = try_take(bytes, 0);
    ck_assert_ptr_nonnull(block);
    return block;
}

/* Returns the address that the block had. */
static uint64_t give(ss_block *block)
{
    uint64_t address = ss_block_address(block);
    ss_allocator_give(gpu.allocator, block, NULL, 0);
    return address;
}

static const struct {
    uint64_t request, block, segment;
} sizes[] = {
    {1, 512, MIB(2)},
    {513, 1024, MIB(2)},
    {MIB(1), MIB(1), MIB(2)},
    {MIB(1) + 1, MIB(1) + 512, MIB(20)},
    {MIB(10) - 512, MIB(10) - 512, MIB(20)},
    {MIB(10) - 511, MIB(10), MIB(10)},
    {MIB(11) - 512, MIB(11) - 512, MIB(12)},
    {MIB(11), MIB(12), MIB(12)}, /* a rest of 1 MiB is not split off */
    {UINT64_C(17920) * 6656 * 2, MIB(228), MIB(228)},
};

SS_TEST_LOOP(allocator_rounds_requests_and_segments, SS_COUNT(sizes))
{
    start(SS_GIB, 0, false);
    ck_assert_uint_eq(ss_block_bytes(take(sizes[row].request)), sizes[row].block);
    ck_assert_uint_eq(gpu.stats->allocated, sizes[row].block);
    ck_assert_uint_eq(gpu.stats->reserved, sizes[row].segment);
    stop();
}

SS_TEST(allocator_pools_and_streams_never_lend)
{
    start(SS_GIB, 0, false);
    give(take(MIB(4)));
    take(512);
    ck_assert_uint_eq(gpu.stats->reserved, MIB(22));
    try_take(MIB(4), 1);
    ck_assert_uint_eq(gpu.stats->reserved, MIB(42));
    stop();
}

SS_TEST(allocator_takes_the_smallest_fit_then_the_lowest_address)
{
    start(SS_GIB, 0, false);
    ss_block *blocks[] = {take(4096), take(512), take(2048), take(512), take(2048), take(512)};
    uint64_t wide = give(blocks[0]);
    uint64_t high = give(blocks[4]);
    uint64_t low = give(blocks[2]);
    ck_assert_uint_eq(ss_block_address(take(2048)), low);
    ck_assert_uint_eq(ss_block_address(take(1536)), high);
    ck_assert_uint_eq(ss_block_address(take(1024)), wide);
    stop();
}

SS_TEST(allocator_merges_only_within_a_segment)
{
    start(SS_GIB, 0, false);
    ss_block *blocks[] = {take(MIB(6)), take(MIB(6)), take(MIB(8)), take(MIB(20))};
    uint64_t first = give(blocks[0]);
    give(blocks[2]);
    give(blocks[1]);
    give(blocks[3]);
    take(MIB(40));
    ck_assert_uint_eq(ss_block_address(take(MIB(20))), first);
    ck_assert_uint_eq(gpu.stats->reserved, MIB(80));
    stop();
}

SS_TEST(allocator_a_block_waits_for_every_stream_that_used_it)
{
    start(SS_GIB, 0, false);
    ss_block *block = take(MIB(20));
    uint64_t address = ss_block_address(block);
    ss_allocator_give(gpu.allocator, block, (uint64_t[STREAMS]){0, 5, 0, 2}, STREAMS);
    ss_allocator_completed(gpu.allocator, (uint64_t[STREAMS]){9, 5, 9, 1}, STREAMS);
    ck_assert_uint_eq(gpu.stats->allocated, 0);
    ck_assert_uint_eq(gpu.stats->active, MIB(20));
    ck_assert_uint_ne(ss_block_address(take(MIB(20))), address);
    ss_allocator_completed(gpu.allocator, (uint64_t[STREAMS]){0, 0, 0, 2}, STREAMS);
    ck_assert_uint_eq(ss_block_address(take(MIB(20))), address);
    ck_assert_uint_eq(gpu.stats->peak_active, MIB(40));
    stop();
}

SS_TEST(allocator_a_refusal_releases_the_caches_of_all_streams)
{
    start(MIB(100), 0, false);
    give(try_take(MIB(40), 1));
    ss_allocator_give(gpu.allocator, take(MIB(40)), (uint64_t[STREAMS]){0, 1}, STREAMS);
    take(MIB(100));
    ck_assert_uint_eq(gpu.stats->retries, 1);
    ck_assert_uint_eq(gpu.stats->peak_reserved, MIB(100));
    stop();
}

SS_TEST(allocator_one_live_block_pins_its_segment)
{
    start(MIB(100), 0, false);
    give(take(MIB(90)));
    take(MIB(2));
    ck_assert_ptr_null(try_take(MIB(89), 0));
    ck_assert_uint_eq(gpu.asked, MIB(90));
    ck_assert_uint_eq(gpu.stats->reserved, MIB(90));
    ck_assert_ptr_null(try_take(MIB(2), 1));
    ck_assert_uint_eq(gpu.asked, MIB(20));
    ck_assert_ptr_null(try_take(UINT64_MAX, 0));
    ck_assert_uint_eq(gpu.stats->retries, 3);
    stop();
}

SS_TEST(allocator_the_retry_does_not_search_the_cache_again)
{
    start(MIB(20), 0, false);
    take(MIB(4));
    ss_allocator_give(gpu.allocator, take(MIB(16)), (uint64_t[STREAMS]){0, 1}, STREAMS);
    ck_assert_ptr_null(try_take(MIB(16), 0));
    ck_assert_ptr_nonnull(try_take(MIB(16), 0));
    stop();
}

SS_TEST(allocator_oversize_blocks_stay_whole)
{
    start(SS_GIB, MIB(64), false);
    uint64_t address = give(take(MIB(100)));
    ck_assert_uint_ne(ss_block_address(take(MIB(62))), address);
    ck_assert_uint_ne(ss_block_address(take(MIB(80))), address);
    ss_block *block = take(MIB(82));
    ck_assert_uint_eq(ss_block_address(block), address);
    ck_assert_uint_eq(ss_block_bytes(block), MIB(100));
    stop();
}

SS_TEST(allocator_oversize_blocks_are_released_first)
{
    start(MIB(300), MIB(64), false);
    ss_block *blocks[] = {take(MIB(70)), take(MIB(80)), take(MIB(90)), take(MIB(40))};
    for (size_t i = 0; i < SS_COUNT(blocks); i++)
        give(blocks[i]);
    take(MIB(150)); /* the two largest go */
    ck_assert_uint_eq(gpu.stats->reserved, MIB(70 + 40 + 150));
    take(MIB(50)); /* the smallest oversize one goes */
    ck_assert_uint_eq(gpu.stats->reserved, MIB(40 + 150 + 50));
    ck_assert_uint_eq(gpu.stats->retries, 0);
    stop();
}

SS_TEST(allocator_an_expandable_segment_grows_by_pages)
{
    start(SS_GIB, 0, true);
    ss_block *first = take(MIB(30));
    ss_block *second = take(MIB(30) - 512);
    ck_assert_uint_eq(ss_block_address(second), ss_block_address(first) + MIB(30));
    ck_assert_uint_eq(ss_block_bytes(second), MIB(30) - 512);
    take(512);
    ck_assert_uint_eq(gpu.stats->reserved, MIB(62));
    ck_assert_ptr_null(try_take(UINT64_MAX, 0));
    stop();
}

SS_TEST(allocator_the_growable_tail_is_kept_for_last)
{
    start(SS_GIB, 0, true);
    ss_block *first = take(MIB(30));
    take(MIB(5));
    uint64_t address = give(first);
    ck_assert_uint_eq(ss_block_address(take(MIB(4))), address);
    stop();
}

SS_TEST(allocator_free_pages_are_unmapped_and_holes_refilled)
{
    start(MIB(100), 0, true);
    take(MIB(10));
    ss_block *middle = take(MIB(80));
    uint64_t end = ss_block_address(take(MIB(10))) + MIB(10);
    uint64_t address = give(middle);
    ss_block *side = try_take(MIB(60), 1);
    ck_assert_ptr_nonnull(side);
    ck_assert_uint_eq(ss_allocator_segments(gpu.allocator, gpu.arena).count, 3);
    give(side);
    ck_assert_uint_eq(ss_block_address(take(MIB(25))), address);
    ck_assert_uint_eq(gpu.stats->reserved, MIB(60));
    gpu.capacity = SS_GIB;
    ck_assert_uint_eq(ss_block_address(take(MIB(56))), end);
    stop();
}

SS_TEST_LOOP(allocator_a_failure_of_the_driver_is_passed_on, 2)
{
    start(SS_GIB, 0, row);
    gpu.broken = true;
    ss_block *block = NULL;
    ck_assert_int_eq(ss_allocator_take(gpu.allocator, 1, 0, &block, &gpu.asked, &gpu.err),
                     SS_ESYSTEM);
    ck_assert_str_eq(gpu.err.message, "the GPU fell off the bus");
    stop();
}

static void keep_event(void *context, const ss_memory_event *event)
{
    (void)context;
    SS_PUSH(gpu.arena, gpu.events, *event);
}

SS_TEST(allocator_the_listener_hears_every_event)
{
    static const ss_memory_event expected[] = {
        {SS_MEMORY_SEGMENT_ALLOC, SS_GIB, MIB(2), 3}, {SS_MEMORY_ALLOC, SS_GIB, 100, 3},
        {SS_MEMORY_FREE_REQUESTED, SS_GIB, 100, 3},   {SS_MEMORY_FREE_COMPLETED, SS_GIB, 100, 3},
        {SS_MEMORY_SEGMENT_FREE, SS_GIB, MIB(2), 3},  {SS_MEMORY_OOM, 0, MIB(3), 0},
    };
    start(MIB(4), 0, false);
    ss_allocator_listen(gpu.allocator, keep_event, NULL);
    give(try_take(100, 3));
    try_take(MIB(3), 0);
    ck_assert_uint_eq(gpu.events.count, SS_COUNT(expected));
    for (size_t i = 0; i < SS_COUNT(expected); i++) {
        const ss_memory_event *event = &gpu.events.at[i];
        ck_assert_msg(event->action == expected[i].action &&
                          event->address == expected[i].address &&
                          event->bytes == expected[i].bytes && event->stream == expected[i].stream,
                      "event %zu differs", i);
    }
    stop();
}

/* The property test's own record of a block. It is unusable while live or while a ticket is open.
 */
typedef struct claim {
    ss_block *block; /* NULL once given back */
    uint64_t address, bytes;
    uint64_t busy_until[STREAMS];
} claim;

typedef struct ledger {
    uint64_t random;
    claim claims[96]; /* one with no bytes is unused */
    uint64_t completed[STREAMS];
} ledger;

/* Check's own assertions write to a pipe even when they pass. */
#define REQUIRE(condition) ((condition) ? (void)0 : ck_abort_msg("%s", #condition))

static uint64_t draw(ledger *book, uint64_t limit)
{
    return ss_test_random(&book->random, limit);
}

static void forget_finished(ledger *book, bool synchronized)
{
    for (claim *c = book->claims; c < book->claims + SS_COUNT(book->claims); c++) {
        bool busy = c->block != NULL;
        for (size_t s = 0; s < STREAMS && !synchronized; s++)
            busy |= c->busy_until[s] > book->completed[s];
        if (!busy)
            *c = (claim){0};
    }
}

static void take_at_random(ledger *book, claim *slot)
{
    static const uint64_t limits[] = {4096, MIB(1), MIB(12), MIB(90)};
    uint64_t bytes = 1 + draw(book, limits[draw(book, SS_COUNT(limits))]);
    uint64_t retries = gpu.stats->retries;
    ss_block *block = try_take(bytes, (uint8_t)draw(book, 3));
    forget_finished(book, gpu.stats->retries > retries);
    if (!block)
        return;
    claim taken = {block, ss_block_address(block), ss_block_bytes(block), {0}};
    REQUIRE(taken.bytes >= bytes && taken.address % 512 == 0);
    for (const claim *c = book->claims; c < book->claims + SS_COUNT(book->claims); c++)
        REQUIRE(c->address + c->bytes <= taken.address ||
                taken.address + taken.bytes <= c->address);
    *slot = taken;
}

static void act_at_random(ledger *book)
{
    claim *slot = &book->claims[draw(book, SS_COUNT(book->claims))];
    if (!slot->bytes) {
        take_at_random(book, slot);
        return;
    }
    if (slot->block) {
        for (uint64_t uses = draw(book, 3); uses > 0; uses--) {
            uint64_t stream = draw(book, STREAMS);
            slot->busy_until[stream] = book->completed[stream] + draw(book, 4);
        }
        ss_allocator_give(gpu.allocator, slot->block, slot->busy_until, STREAMS);
        slot->block = NULL;
    } else {
        book->completed[draw(book, STREAMS)] += 2;
        ss_allocator_completed(gpu.allocator, book->completed, STREAMS);
    }
    forget_finished(book, false);
}

static void audit_totals(const ledger *book)
{
    uint64_t allocated = 0;
    uint64_t active = 0;
    for (const claim *c = book->claims; c < book->claims + SS_COUNT(book->claims); c++) {
        allocated += c->block ? c->bytes : 0;
        active += c->bytes;
    }
    REQUIRE(gpu.stats->allocated == allocated && gpu.stats->peak_allocated >= allocated);
    REQUIRE(gpu.stats->active == active && gpu.stats->peak_active >= active);
    REQUIRE(gpu.stats->reserved == gpu.used && gpu.stats->peak_reserved >= gpu.used);
}

static void audit_segment(const ss_segment_view *segment)
{
    uint64_t address = segment->address;
    bool follows_free = false;
    SS_EACH (block, segment->blocks) {
        REQUIRE(block->address == address && block->requested_bytes <= block->bytes);
        REQUIRE(!follows_free || block->use != SS_BLOCK_FREE);
        follows_free = block->use == SS_BLOCK_FREE;
        address += block->bytes;
    }
    REQUIRE(address == segment->address + segment->bytes && segment->bytes % MIB(2) == 0);
}

static void audit_segments(void)
{
    ss_segment_views segments = ss_allocator_segments(gpu.allocator, gpu.arena);
    ss_allocator_stats sum = {0};
    uint64_t end = 0;
    SS_EACH (segment, segments) {
        audit_segment(segment);
        REQUIRE(segment->address >= end);
        end = segment->address + segment->bytes;
        sum.allocated += segment->allocated_bytes;
        sum.active += segment->active_bytes;
        sum.reserved += segment->bytes;
    }
    REQUIRE(sum.allocated == gpu.stats->allocated && sum.active == gpu.stats->active);
    REQUIRE(sum.reserved == gpu.used);
}

/* The loop's index, which Check prints on failure, is the seed. */
SS_TEST_LOOP(allocator_random_traffic_never_overlaps_and_adds_up, 12)
{
    ledger book = {.random = row};
    start(MIB(800), row % 2 ? MIB(41) : 0, row % 4 >= 2);
    for (int turn = 0; turn < 10000; turn++) {
        act_at_random(&book);
        audit_totals(&book);
        if (turn % 100 == 0)
            audit_segments();
    }
    ck_assert_uint_gt(gpu.stats->retries, 0);
    for (size_t i = 0; i < SS_COUNT(book.claims); i++) {
        if (book.claims[i].block)
            give(book.claims[i].block);
    }
    SS_ASSERT_OK(ss_allocator_empty_cache(gpu.allocator, &gpu.err), gpu.err);
    ck_assert_uint_eq(gpu.used, 0);
    stop();
}
