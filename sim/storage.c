#include "sim/storage.h"

#include <stddef.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "common/base/sanitizer.h"
#include "common/base/size.h"

#define SMALLEST_BYTES 64
#define HUGE_PAGE_BYTES (2 * SS_MIB)

typedef struct ss_stored {
    struct ss_stored *next, *next_idle;
    uint64_t bytes;
    uint32_t size_class;
    max_align_t data[];
} ss_stored;

/* Four classes to each power of two, so at most a quarter is wasted. */
static uint32_t round_to_class(uint64_t *bytes)
{
    uint32_t shift = 61 - (uint32_t)__builtin_clzll(ss_max(*bytes, SMALLEST_BYTES));
    uint64_t quarters = ss_div_up(ss_max(*bytes, SMALLEST_BYTES), UINT64_C(1) << shift);
    *bytes = quarters << shift;
    return 4 * shift + (uint32_t)quarters - 4;
}

/* Huge pages take fewer faults, and MPI pins them faster. It is only advice. */
static void prefer_huge_pages(char *data, uint64_t bytes)
{
    uint64_t lead = ss_round_up((uintptr_t)data, HUGE_PAGE_BYTES) - (uintptr_t)data;
    if (bytes >= lead + HUGE_PAGE_BYTES)
        (void)madvise(data + lead, (bytes - lead) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES,
                      MADV_HUGEPAGE);
}

void *ss_storage_take(ss_storage *storage, uint64_t bytes)
{
    uint64_t rounded = bytes;
    uint32_t size_class = round_to_class(&rounded);
    ss_stored *stored = storage->idle[size_class];
    if (stored) {
        storage->idle[size_class] = stored->next_idle;
    } else {
        stored = calloc(1, sizeof *stored + rounded);
        if (!stored)
            return NULL;
        *stored = (ss_stored){.next = storage->all, .bytes = rounded, .size_class = size_class};
        storage->all = stored;
        prefer_huge_pages((char *)stored->data, rounded);
        SS_POISON(stored->data, rounded);
    }
    SS_UNPOISON(stored->data, bytes);
    return stored->data;
}

void ss_storage_give(ss_storage *storage, void *data)
{
    ss_stored *stored = (ss_stored *)((char *)data - offsetof(ss_stored, data));
    SS_POISON(data, stored->bytes);
    stored->next_idle = storage->idle[stored->size_class];
    storage->idle[stored->size_class] = stored;
}

void ss_storage_release_all(ss_storage *storage)
{
    for (ss_stored *stored = storage->all, *next = NULL; stored; stored = next) {
        next = stored->next;
        free(stored);
    }
    *storage = (ss_storage){0};
}
