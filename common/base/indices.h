/* Tables of indices. */
#ifndef SS_BASE_INDICES_H
#define SS_BASE_INDICES_H

#include <string.h>

#include "common/base/arena.h"

/* Set every entry to SS_NONE, which has all bits set. */
static inline int32_t *ss_clear_indices(int32_t *indices, size_t count)
{
    return memset(indices, 0xff, count * sizeof *indices);
}

static inline int32_t *ss_no_indices(ss_arena *arena, size_t count)
{
    return ss_clear_indices(SS_NEW(arena, int32_t, count), count);
}

#endif
