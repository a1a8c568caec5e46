/* A hash table from strings to pointers: start with `ss_lookup lookup = {.arena = arena}`. Keys are
 * not copied. */
#ifndef SS_BASE_LOOKUP_H
#define SS_BASE_LOOKUP_H

#include "common/base/arena.h"

typedef struct ss_lookup {
    ss_arena *arena;
    struct ss_lookup_entry *entries;
    size_t count;    /* of keys */
    size_t size;     /* of the table: 0 or a power of two */
    size_t capacity; /* of `entries`, which ss_lookup_reset() keeps */
} ss_lookup;

void *ss_lookup_get(const ss_lookup *lookup, const char *key); /* NULL if absent */

/* Where the key's value is kept, until the next call. A new key's value is NULL. */
void **ss_lookup_slot(ss_lookup *lookup, const char *key);

/* Forget all keys and make room for `expected` new ones, at a cost that follows `expected`. */
void ss_lookup_reset(ss_lookup *lookup, size_t expected);

#endif
