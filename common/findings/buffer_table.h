/* What a program's buffers are, as its operations are read in order. */
#ifndef SS_FINDINGS_BUFFER_TABLE_H
#define SS_FINDINGS_BUFFER_TABLE_H

#include "common/plan/plan.h"

/* The latest allocation of each buffer's number, or NULL. */
typedef const ss_op **ss_buffer_table;

/* Whether a copy replaces all that its target held. A smaller source fills only a part. */
static inline bool ss_overwrites(ss_buffer_table allocs, const ss_op *copy)
{
    const ss_op *target = allocs[copy->buffers[0]];
    const ss_op *source = allocs[copy->buffers[1]];
    if (copy->work.accumulate || !target || !source)
        return false;
    uint64_t target_width = target->dtype ? ss_dtype_bytes(target->dtype) : 1;
    uint64_t source_width = source->dtype ? ss_dtype_bytes(source->dtype) : 1;
    return source->alloc.bytes / source_width >= target->alloc.bytes / target_width;
}

#endif
