/* The planner plays one rank's script and writes down what PyTorch would do. This header is its
 * state and the table through which FSDP1, FSDP2 and DDP plug in; it is private to plan/. */
#ifndef SS_PLANNER_PLANNER_H
#define SS_PLANNER_PLANNER_H

#include "common/planner/autograd/route.h"
#include "common/planner/mesh.h"
#include "common/planner/origins.h"
#include "common/planner/sharding.h"
#include "common/planner/streams.h"

typedef struct ss_planner ss_planner;
typedef struct ss_tape ss_tape;

/* A buffer that the program has allocated and not yet freed. */
typedef struct ss_live_buffer {
    uint32_t holders; /* 0: the number is free */
    uint8_t device, stream, other_streams;
    ss_dtype dtype;
    int32_t layout;
    uint64_t numel, bytes;
} ss_live_buffer;

/* A tensor as the optimizer sees it: a parameter, a shard of one, or a shard of a flat parameter.
 */
typedef struct ss_master {
    int32_t weights, gradient, moments[2]; /* buffers, or SS_NONE */
    int32_t module;
    int32_t weight;       /* the one that it holds, or the first */
    int32_t state_layout; /* of the moments; SS_NONE if they have the weights' */
    bool trains;
} ss_master;
typedef SS_VEC(ss_master) ss_masters;

typedef void ss_hook(ss_planner *p, int32_t unit);

typedef struct ss_api_ops {
    void (*wrap)(ss_planner *p);

    /* `whole` is false for the direct call of a submodule. */
    void (*begin_forward)(ss_planner *p, bool whole);
    void (*end_forward)(ss_planner *p); /* optional */
    /* Optional: a unit's module is entered or left, in a recomputation too. */
    void (*enter)(ss_planner *p, int32_t unit, const ss_step *entry);
    void (*leave)(ss_planner *p, int32_t unit, const ss_step *entry, const ss_step *exit);
    /* The buffer in which a layer finds a parameter now, or SS_NONE and what PyTorch raises. */
    int32_t (*find_weight)(ss_planner *p, int32_t parameter, ss_fault_kind *fault_out);
    /* A weight's gradient of this backward is complete; the buffer becomes the API's. */
    void (*take_gradient)(ss_planner *p, int32_t weight, int32_t gradient);
    void (*end_backward)(ss_planner *p);
    /* Optional: add the other shards' squares to `total`, for `count` tensors' gradients. */
    void (*reduce_norm)(ss_planner *p, int32_t total, uint64_t count, ss_dtype dtype);
    /* Optional: gather a unit outside any forward, and undo that. */
    ss_hook *summon, *dismiss;

    void (*save_model)(ss_planner *p, const ss_action *action);
    void (*save_optimizer)(ss_planner *p, const ss_action *action);
    /* Optional: what loading does besides reading into the masters. */
    void (*load_model)(ss_planner *p, const ss_action *action);
    void (*load_optimizer)(ss_planner *p, const ss_action *action);
} ss_api_ops;

extern const ss_api_ops ss_fsdp1_ops, ss_fsdp2_ops, ss_ddp_ops;

struct ss_planner {
    ss_arena *arena;   /* the plan's */
    ss_arena *scratch; /* dies once the program is written */
    ss_plan *plan;
    ss_origin_table *origins;
    const ss_job *job;
    const ss_model *model;
    const ss_units *units;
    const ss_route *whole_route;
    ss_program *program;
    ss_program_annotation *annotation;
    uint32_t rank;
    ss_group_kind shard_group, replica_group;
    const ss_api_ops *api;
    void *api_state;
    ss_tape *tape;

    /* Where the next operation comes from and goes to. */
    uint32_t action;
    ss_phase phase;
    int32_t module, parameter;
    uint8_t stream, device;

    /* What the script has switched on. */
    bool training, grad_enabled, sync_gradients;

    ss_masters *masters;     /* the model's */
    ss_masters *optimized;   /* the optimizer's: the same, an earlier model's, or NULL */
    int32_t *master_of;      /* by parameter: an index into `masters` */
    int32_t *module_buffers; /* by the model's buffer: its memory on the GPU, or SS_NONE */
    bool wrapped;
    uint64_t updates;        /* optimizer steps so far */
    bool gradients_unshared; /* the last backward left the replicas with gradients of their own */
    ss_indices kept;         /* buffers that last until the action ends */

    SS_VEC(ss_live_buffer) buffers;
    SS_VEC(uint64_t) used_numbers; /* a bit for each buffer */
    size_t first_open_word;        /* all words before it are full */
    SS_VEC(uint64_t) signatures;   /* by layout */
    ss_indices *layouts_from;      /* by parameter: the layouts that start with it */
    size_t op_budget;
    bool stopped; /* by an exception or by the budget; nothing more is written */
    ss_op discarded;
};

static inline bool ss_holds(const ss_planner *p, ss_rule rule)
{
    return ss_rule_holds(&p->job->releases, rule);
}

static inline const ss_tensor *ss_parameter(const ss_planner *p, int32_t index)
{
    return &p->model->parameters.at[index];
}

static inline ss_precision ss_precision_of(const ss_planner *p, int32_t weight)
{
    return ss_weight_precision(p->job, p->model, p->units, weight);
}

static inline ss_master *ss_master_of(const ss_planner *p, int32_t parameter)
{
    return &p->masters->at[p->master_of[parameter]];
}

#endif
