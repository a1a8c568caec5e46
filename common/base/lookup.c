/* Open addressing with linear probing, at most half full. */
#include "common/base/lookup.h"

#include <string.h>

#include "common/base/text.h"

enum { SMALLEST_SIZE = 8 };

typedef struct ss_lookup_entry {
    const char *key;
    void *value;
} entry;

/* The key's entry, or the empty one where it belongs. */
static entry *probe(const ss_lookup *lookup, const char *key)
{
    uint64_t hash = ss_hash_string(key);
    for (size_t i = hash ^ (hash >> 32);; i++) {
        entry *candidate = &lookup->entries[i & (lookup->size - 1)];
        if (!candidate->key || strcmp(candidate->key, key) == 0)
            return candidate;
    }
}

void ss_lookup_reset(ss_lookup *lookup, size_t expected)
{
    lookup->count = 0;
    lookup->size = SMALLEST_SIZE;
    while (lookup->size / 2 < expected)
        lookup->size *= 2;
    lookup->entries = ss_arena_grow(lookup->arena, lookup->entries, &lookup->capacity, lookup->size,
                                    sizeof(entry));
    memset(lookup->entries, 0, lookup->size * sizeof(entry));
}

static void enlarge(ss_lookup *lookup)
{
    ss_lookup larger = {.arena = lookup->arena};
    ss_lookup_reset(&larger, lookup->count + 1);
    for (size_t i = 0; i < lookup->size; i++) {
        if (lookup->entries[i].key)
            *probe(&larger, lookup->entries[i].key) = lookup->entries[i];
    }
    larger.count = lookup->count;
    *lookup = larger;
}

void *ss_lookup_get(const ss_lookup *lookup, const char *key)
{
    return lookup->count > 0 ? probe(lookup, key)->value : NULL;
}

void **ss_lookup_slot(ss_lookup *lookup, const char *key)
{
    if (lookup->count == lookup->size / 2)
        enlarge(lookup);
    entry *found = probe(lookup, key);
    if (!found->key) {
        found->key = key;
        lookup->count++;
    }
    return &found->value;
}
