#include "launch/vgpu/core/base.h"

#include <stdlib.h>

#include "launch/vgpu/core/client.h"

static void *checked(void *memory)
{
    if (!memory)
        ss_unsupported("a job that needs more memory than this machine has");
    return memory;
}

void *ss_heap_alloc(size_t bytes)
{
    return checked(calloc(1, bytes ? bytes : 1));
}

void *ss_heap_grow(void *items, size_t *capacity, size_t needed, size_t size)
{
    if (needed <= *capacity)
        return items;
    *capacity = 2 * needed;
    return checked(reallocarray(items, *capacity, size));
}

int ss_heap_free(void *memory)
{
    free(memory);
    return 0;
}
