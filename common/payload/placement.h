/* Where a layout's elements lie in the payload's buffers. At a stride of 1 that is the layout
 * itself. Otherwise only every stride-th element of each weight exists, and they are packed. Here
 * `first` and `count` are in those elements: number i has the index i * stride in its weight. */
#ifndef SS_PAYLOAD_PLACEMENT_H
#define SS_PAYLOAD_PLACEMENT_H

#include "common/planner/layout.h"

#define SS_WHOLE UINT32_MAX /* in place of a part */

typedef struct ss_placement {
    const ss_layout *layout;
    uint64_t *offsets; /* where each part starts in the whole, and then the whole's size */
    bool is_even;
    /* By entry, with offsets in the whole: its slices, and the same with neighbours joined. */
    struct ss_placed_entry {
        SS_VEC(ss_slice) cut, joined;
    } * entries;
} ss_placement;

ss_placement *ss_place(ss_arena *arena, const ss_layout *layout, uint64_t stride);

uint64_t ss_placed_count(const ss_placement *placement, uint32_t part);

/* A buffer's data as the whole of a placement, or as one part. */
typedef struct ss_buffer_view {
    const ss_placement *placement;
    uint32_t part;
    char *data;
    uint64_t element_bytes;
} ss_buffer_view;

/* Elements of one weight that several views all hold, and where each holds them. */
#define SS_MAX_VIEWS 4
typedef struct ss_shared_run {
    int32_t weight;
    uint64_t first, count;
    void *at[SS_MAX_VIEWS];
} ss_shared_run;

void ss_visit_shared_runs(const ss_buffer_view *views, int count,
                          void (*visit)(void *context, const ss_shared_run *run), void *context);

#endif
