/* The allocator's blocks, and ordered sets of them. Private to the allocator's files.
 *
 *   HEAD <-> ALLOCATED <-> FREE <-> AWAITING <-> ALLOCATED <-> FREE <-> UNMAPPED
 *
 * A segment is a chain in address order behind a head, which holds no memory itself. Two FREE or
 * two UNMAPPED blocks are never neighbours. Every block that is not ALLOCATED is in exactly one
 * set. */
#ifndef SS_EXEC_ALLOCATOR_BLOCKS_H
#define SS_EXEC_ALLOCATOR_BLOCKS_H

#include "common/exec/allocator.h"

typedef enum ss_block_state {
    SS_STATE_HEAD,
    SS_STATE_ALLOCATED,
    SS_STATE_AWAITING,
    SS_STATE_FREE,
    SS_STATE_UNMAPPED, /* addresses of an expandable segment with no pages behind them */
} ss_block_state;

struct ss_block {
    uint64_t key, address; /* a set's order: the key is the size, the ticket awaited, or 0 */
    ss_block *left, *right;
    uint32_t priority, number;
    uint8_t state; /* an ss_block_state */
    uint16_t stream;
    bool small;
    uint64_t bytes, requested_bytes;
    ss_block *previous, *next;
    SS_VEC(uint64_t) busy_until; /* by stream; its storage is recycled with the block */
};

/* A treap: a search tree by (key, address) that is a heap by the blocks' random priorities. */
typedef struct ss_block_set {
    ss_block *root;
} ss_block_set;

void ss_block_set_insert(ss_block_set *set, ss_block *block, uint64_t key);
void ss_block_set_remove(ss_block_set *set, ss_block *block);

/* These give NULL if there is no such block. */
ss_block *ss_block_set_from(const ss_block_set *set, uint64_t key, uint64_t address);
ss_block *ss_block_set_last(const ss_block_set *set);

static inline ss_block *ss_block_set_first(const ss_block_set *set)
{
    return ss_block_set_from(set, 0, 0);
}

static inline ss_block *ss_block_set_after(const ss_block_set *set, const ss_block *block)
{
    return ss_block_set_from(set, block->key, block->address + 1);
}

#endif
