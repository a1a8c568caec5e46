/* Small allocations are carved from chunks. A large one is a block of its own, which realloc() can
 * extend, so a growing array leaves no large copies behind. Size alone tells which is which. */
#include "common/base/arena.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/error.h"
#include "common/base/sanitizer.h"
#include "common/base/size.h"

enum {
    LARGE_BYTES = 4096,
    CHUNK_BYTES = 64 * 1024,
    FIRST_CAPACITY = 4,
    GUARD_BYTES = SS_ASAN ? 32 : 0, /* stays poisoned after each small allocation */
};

typedef struct block {
    struct block *previous, *next;
    alignas(max_align_t) char bytes[];
} block;

struct ss_arena {
    block *ring; /* an empty block; the others are linked in a circle through it */
    char *spare; /* the unused end of the newest chunk */
    size_t spare_bytes;
};

static void *must_have(void *memory, size_t bytes)
{
    if (!memory)
        ss_panic("out of memory: the host refused %zu bytes", bytes);
    return memory;
}

static size_t total_bytes(size_t count, size_t size)
{
    uint64_t bytes = ss_mul(count, size);
    if (bytes > PTRDIFF_MAX - sizeof(block))
        ss_panic("out of memory: %zu items of %zu bytes cannot exist", count, size);
    return bytes;
}

static void *join_neighbours(block *own)
{
    own->previous->next = own;
    own->next->previous = own;
    return own->bytes;
}

static void *add_block(ss_arena *arena, size_t bytes)
{
    block *own = must_have(calloc(1, sizeof(block) + bytes), bytes);
    own->previous = arena->ring;
    own->next = arena->ring->next;
    return join_neighbours(own);
}

static void *extend_block(void *items, size_t bytes)
{
    block *own = (block *)((char *)items - offsetof(block, bytes));
    return join_neighbours(must_have(realloc(own, sizeof(block) + bytes), bytes));
}

ss_arena *ss_arena_create(void)
{
    ss_arena *arena = must_have(calloc(1, sizeof *arena), sizeof *arena);
    arena->ring = must_have(malloc(sizeof(block)), sizeof(block));
    arena->ring->previous = arena->ring->next = arena->ring;
    return arena;
}

void ss_arena_free(ss_arena *arena)
{
    if (!arena)
        return;
    arena->ring->previous->next = NULL;
    for (block *own = arena->ring, *next; own; own = next) {
        next = own->next;
        free(own);
    }
    free(arena);
}

void *ss_arena_alloc(ss_arena *arena, size_t count, size_t size)
{
    size_t bytes = total_bytes(count, size);
    if (bytes >= LARGE_BYTES)
        return add_block(arena, bytes);

    size_t taken = ss_round_up(ss_max(bytes, 1), alignof(max_align_t)) + GUARD_BYTES;
    if (taken > arena->spare_bytes) {
        arena->spare = add_block(arena, CHUNK_BYTES);
        arena->spare_bytes = CHUNK_BYTES;
        SS_POISON(arena->spare, CHUNK_BYTES);
    }
    void *memory = arena->spare;
    arena->spare += taken;
    arena->spare_bytes -= taken;
    SS_UNPOISON(memory, bytes);
    return memory;
}

void *ss_arena_grow(ss_arena *arena, void *items, size_t *capacity, size_t needed, size_t size)
{
    if (needed <= *capacity)
        return items;
    size_t old_bytes = *capacity * size;
    if (old_bytes >= LARGE_BYTES) {
        *capacity = ss_max(needed, *capacity + ss_div_up(*capacity, 2));
        return extend_block(items, total_bytes(*capacity, size));
    }
    *capacity = ss_max(needed, ss_max(2 * *capacity, FIRST_CAPACITY));
    void *moved = ss_arena_alloc(arena, *capacity, size);
    if (items) {
        memcpy(moved, items, old_bytes);
        SS_POISON(items, old_bytes);
    }
    return moved;
}

void *ss_arena_extend(ss_arena *arena, void *items, size_t *count, size_t *capacity, size_t wanted,
                      size_t size)
{
    if (wanted > *capacity)
        items = ss_arena_grow(arena, items, capacity, wanted, size);
    memset((char *)items + *count * size, 0, (wanted - *count) * size);
    *count = wanted;
    return items;
}
