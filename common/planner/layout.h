/* Which elements of which weights a buffer holds. A layout has equal parts, one for each rank of
 * the shard group; a buffer holds its rank's part, or all parts end to end.
 *
 *   flat (FSDP1), 3 parts    |a a a a a . b|b b b b b b b|b c c c . . .|     . is padding
 *   rows (FSDP2), 3 parts    |a a b b b c c|a a b b b c .|a . b b b . .|
 *
 * A weight is a parameter as wrapping left it, and has the index of its first name. */
#ifndef SS_PLANNER_LAYOUT_H
#define SS_PLANNER_LAYOUT_H

#include "common/model/model.h"

/* Part p holds the elements from p * chunk - start up to (p + 1) * chunk - start. */
typedef struct ss_entry {
    int32_t weight;
    uint64_t numel;
    uint64_t start, chunk;
    uint64_t base; /* where the chunk lies in each part */
} ss_entry;

typedef struct ss_layout {
    SS_VEC(ss_entry) entries;
    uint32_t parts;
    uint64_t part_numel; /* padding included */
    bool packed;         /* no gaps and no padding, so the parts differ in size */
} ss_layout;

/* A run of one weight's elements in a buffer. */
typedef struct ss_slice {
    int32_t weight;
    uint64_t first, count; /* in the weight */
    uint64_t offset;       /* in the buffer */
} ss_slice;

/* What `part` holds of an entry, with its offset in that part were the layout not packed. */
ss_slice ss_entry_slice(const ss_entry *entry, uint32_t part);

/* DTensor's Shard(0): each weight is cut along dimension 0, padded to a multiple of the parts. */
ss_layout ss_rows_layout(ss_arena *arena, const ss_model *model, const int32_t *weights,
                         size_t count, uint32_t parts);

uint64_t ss_layout_part_numel(const ss_layout *layout, uint32_t part);
uint64_t ss_layout_numel(const ss_layout *layout); /* of all parts */

/* Whether the parts hold all of each weight, and no two weights overlap. */
bool ss_layout_tiles(const ss_layout *layout);

/* Equal for layouts that hold the same elements in the same places. */
uint64_t ss_layout_signature(const ss_layout *layout);

#endif
