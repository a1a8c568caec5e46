/* What every rank would allocate, send and wait for. Ranks that behave alike form a class and share
 * one program, so a plan's size follows the classes and not the world. */
#ifndef SS_PLAN_PLAN_H
#define SS_PLAN_PLAN_H

#include "common/model/model.h"
#include "common/planner/fault.h"
#include "common/planner/mesh.h"
#include "common/planner/layout.h"
#include "common/plan/op.h"
#include "common/planner/units.h"

/* A DDP gradient bucket. */
typedef struct ss_bucket {
    ss_indices weights;
    uint64_t numel;
} ss_bucket;
typedef SS_VEC(ss_bucket) ss_buckets;

typedef struct ss_program {
    ss_ranks ranks; /* the class */
    uint32_t rank;  /* its lowest member, for which it was planned */
    SS_VEC(ss_op) ops;
    SS_VEC(ss_layout) layouts;
    ss_fault fault; /* what its last operation raises, if that is SS_OP_RAISE */
    uint32_t buffer_count, event_count;
    const ss_units *units;
    ss_indices unit_layouts; /* each unit's layout, or SS_NONE */
    ss_buckets buckets;      /* as they stand at the end */
    ss_indices weights;      /* the buffers that hold the wrapped model's weights */
    uint32_t wrapped_at;     /* the operation from which they do; UINT32_MAX if never */
    /* The first actions, or 0, in which the optimizer steps... */
    uint32_t stale_step;     /* ...parameters that are no longer the model's */
    uint32_t unreduced_step; /* ...on gradients that the replicas did not share */
} ss_program;

typedef struct ss_plan {
    const ss_job *job;
    const ss_model *model;
    ss_group groups[SS_GROUP_KINDS];
    SS_VEC(ss_program) programs; /* by lowest rank */
    uint32_t *class_of;          /* by rank: an index into `programs` */
} ss_plan;

/* Not collective, and equal jobs give equal plans. Ranks that disagree still get one: finding the
 * hang is the executor's job. SS_EINPUT if the job names a module that the model lacks, or needs
 * more operations than the limit. */
ss_status ss_plan_build(ss_arena *arena, const ss_job *job, const ss_model *model,
                        ss_plan **plan_out, ss_error *err);

static inline const ss_program *ss_plan_program(const ss_plan *plan, uint32_t rank)
{
    return &plan->programs.at[plan->class_of[rank]];
}

/* Which part of a layout the rank holds. */
static inline uint32_t ss_plan_part(const ss_plan *plan, const ss_layout *layout, uint32_t rank)
{
    return layout->parts == 1 ? 0 : ss_group_index(plan->groups[SS_GROUP_SHARD], rank);
}

#endif
