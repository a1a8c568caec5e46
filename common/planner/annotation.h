/* What only the planner knows of a plan. With it, `run` carries the parameters' payload and a
 * finding can say more of its cause. A plan from elsewhere has none. */
#ifndef SS_PLANNER_ANNOTATION_H
#define SS_PLANNER_ANNOTATION_H

#include "common/model/model.h"
#include "common/plan/plan.h"
#include "common/planner/fault.h"
#include "common/planner/layout.h"
#include "common/planner/units.h"

/* A DDP gradient bucket. */
typedef struct ss_bucket {
    ss_indices weights;
    uint64_t numel;
} ss_bucket;
typedef SS_VEC(ss_bucket) ss_buckets;

typedef struct ss_program_annotation {
    SS_VEC(ss_layout) layouts;
    ss_fault fault; /* what its last operation raises, if that is SS_OP_RAISE */
    const ss_units *units;
    ss_indices unit_layouts; /* each unit's layout, or SS_NONE */
    ss_buckets buckets;      /* as they stand at the end */
    ss_indices weights;      /* the buffers that hold the wrapped model's weights */
    uint32_t wrapped_at;     /* the operation from which they do; UINT32_MAX if never */
    /* The first actions, or 0, in which the optimizer steps... */
    uint32_t stale_step;     /* ...parameters that are no longer the model's */
    uint32_t unreduced_step; /* ...on gradients that the replicas did not share */
} ss_program_annotation;

/* An origin's unit and parameter in the model; SS_NONE where it has none. */
typedef struct ss_origin_annotation {
    int32_t module, parameter;
} ss_origin_annotation;

/* Section N of the plan is action N of the job. */
typedef struct ss_annotation {
    const ss_job *job;
    const ss_model *model;
    SS_VEC(ss_origin_annotation) origins;
    /* The ranks that share one copy of the weights, and those that hold the same shard. Calls go to
     * the world's communicator instead, unless the job makes groups of its own. */
    const ss_comm *shards, *replicas;
} ss_annotation;

static inline int32_t ss_module_of(const ss_plan *plan, const ss_op *op)
{
    return plan->annotation->origins.at[op->origin].module;
}

static inline int32_t ss_parameter_of(const ss_plan *plan, const ss_op *op)
{
    return plan->annotation->origins.at[op->origin].parameter;
}

/* Which part of a layout the rank holds. */
static inline uint32_t ss_plan_part(const ss_plan *plan, const ss_layout *layout, uint32_t rank)
{
    return layout->parts == 1 ? 0 : ss_comm_index(plan->annotation->shards, rank);
}

#endif
