/* DistributedDataParallel (torch/nn/parallel/distributed.py and c10d's reducer.cpp). Every rank
 * keeps the whole model. Gradients are copied into buckets as they arrive, and full buckets are
 * reduced in order while backward goes on. */
#include "common/base/indices.h"
#include "common/base/size.h"
#include "common/planner/buckets.h"
#include "common/planner/emit.h"
#include "common/planner/optim_params.h"
#include "common/planner/state_dict.h"

#define FIRST_BUCKET_BYTES SS_MIB
#define DEFAULT_BUCKET_BYTES (25 * SS_MIB)

typedef struct ddp {
    ss_items trainable; /* in tree order */
    ss_items arrivals;  /* in the order of the first reduced backward */
    ss_item_buckets buckets;
    int32_t *storage;   /* by bucket */
    size_t *missing;    /* by bucket: gradients that it still waits for */
    size_t launched;    /* buckets, in this backward */
    int32_t *bucket_of; /* by weight */
    bool *arrived;      /* by weight, in this backward */
    bool *averaged;     /* by weight: its gradient is a reduced one, to be added to */
    int32_t *deferred;  /* by weight: what no_sync holds back from such a gradient */
    bool rebuilt, syncs_buffers;
    int32_t unreduced; /* a weight that the last backward left without a gradient, or SS_NONE */
} ddp;

static ddp *ddp_of(const ss_planner *p)
{
    return p->api_state;
}

static ss_bucket_limits bucket_limits(const ss_planner *p)
{
    const ss_parallel *parallel = &p->job->parallel;
    uint64_t cap = parallel->has_bucket_cap ? (uint64_t)(parallel->bucket_cap_mb * (double)SS_MIB)
                                            : DEFAULT_BUCKET_BYTES;
    bool small_first = !parallel->has_bucket_cap || ss_holds(p, SS_TORCH_SMALL_FIRST_BUCKET);
    return (ss_bucket_limits){small_first ? FIRST_BUCKET_BYTES : cap, cap, false};
}

static void install_buckets(ss_planner *p, ss_item_buckets buckets)
{
    ddp *d = ddp_of(p);
    for (size_t i = 0; i < d->buckets.count; i++)
        ss_drop(p, &d->storage[i]);
    d->buckets = buckets;
    d->storage = SS_NEW(p->scratch, int32_t, buckets.count);
    d->missing = SS_NEW(p->scratch, size_t, buckets.count);
    p->annotation->buckets = (ss_buckets){0};
    for (size_t i = 0; i < buckets.count; i++) {
        d->storage[i] = ss_alloc_bucket(p, &buckets.at[i], SS_USE_COMMUNICATION);
        ss_bucket bucket = {.numel = ss_buffer(p, d->storage[i])->numel};
        SS_EACH (item, buckets.at[i]) {
            d->bucket_of[item->weight] = (int32_t)i;
            SS_PUSH(p->arena, bucket.weights, item->weight);
        }
        SS_PUSH(p->arena, p->annotation->buckets, bucket);
    }
    p->device = 0;
}

/* Until the order of arrival is known there is one bucket, unless no rebuild will ever come. */
static void install_first_buckets(ss_planner *p)
{
    ss_bucket_limits limits = {UINT64_MAX, UINT64_MAX, false};
    if (p->job->parallel.find_unused_parameters)
        limits = bucket_limits(p);
    ss_item_buckets forward = ss_fill_buckets(p, &ddp_of(p)->trainable, limits);
    ss_item_buckets backward = {0};
    for (size_t i = forward.count; i-- > 0;)
        SS_PUSH(p->scratch, backward, forward.at[i]);
    install_buckets(p, backward);
}

static void list_buffers(ss_planner *p, ss_items *items)
{
    for (int32_t i = 0; i < (int32_t)p->model->buffers.count; i++)
        if (p->model->buffers.at[i].same_as == i)
            SS_PUSH(p->scratch, *items, (ss_item){ss_materialize_buffer(p, i), SS_NONE});
}

static void wrap(ss_planner *p)
{
    size_t count = p->model->parameters.count;
    ddp *d = p->api_state = SS_NEW(p->scratch, ddp, 1);
    d->bucket_of = ss_no_indices(p->scratch, count);
    d->arrived = SS_NEW(p->scratch, bool, count);
    d->averaged = SS_NEW(p->scratch, bool, count);
    d->deferred = ss_no_indices(p->scratch, count);
    d->syncs_buffers = true;
    d->unreduced = SS_NONE;
    ss_move_model(p);

    ss_items all = {0};
    uint64_t dimensions = 0;
    SS_EACH (master, *p->masters) {
        SS_PUSH(p->scratch, all, (ss_item){master->weights, master->weight});
        if (!master->trains)
            continue;
        SS_PUSH(p->scratch, d->trainable, (ss_item){master->weights, master->weight});
        dimensions += ss_parameter(p, master->weight)->shape.rank;
    }
    list_buffers(p, &all);
    p->device = 0;
    p->module = 0;
    if (!d->trainable.count)
        ss_raise(p, ss_new_fault(SS_FAULT_NOTHING_TRAINS, 0, SS_NONE));
    /* The ranks compare how many parameters they have, and then each one's sizes and strides. */
    ss_call_small(p, SS_ALL_GATHER, p->replica_group, SS_INT64, 1);
    ss_call_small(p, SS_BROADCAST, p->replica_group, SS_INT64, 2 * dimensions);
    ss_broadcast_items(p, p->replica_group, &all);
    install_first_buckets(p);
}

static void rebuild_buckets(ss_planner *p)
{
    ddp *d = ddp_of(p);
    ss_bucket_limits limits = bucket_limits(p);
    limits.in_closing_order = true;
    ss_item_buckets buckets = ss_fill_buckets(p, &d->arrivals, limits);
    ss_call_small(p, SS_BROADCAST, p->replica_group, SS_INT32, d->trainable.count + 1);
    ss_call_small(p, SS_BROADCAST, p->replica_group, SS_INT32, buckets.count);
    ss_host_wait_stream(p, SS_STREAM_COMPUTE);
    install_buckets(p, buckets);
    d->rebuilt = true;
}

static void begin_forward(ss_planner *p, bool whole)
{
    ddp *d = ddp_of(p);
    if (!whole)
        return;
    if (p->grad_enabled && d->unreduced != SS_NONE)
        ss_raise(p, ss_new_fault(SS_FAULT_UNUSED_PARAMETER, 0, d->unreduced));
    if (p->grad_enabled && !d->rebuilt && d->arrivals.count == d->trainable.count)
        rebuild_buckets(p);
    if (d->syncs_buffers) {
        ss_items buffers = {0};
        list_buffers(p, &buffers);
        ss_broadcast_items(p, p->replica_group, &buffers);
    }
    d->syncs_buffers = p->grad_enabled && p->sync_gradients;
    d->launched = 0;
    for (size_t i = 0; i < d->buckets.count; i++)
        d->missing[i] = d->buckets.at[i].count;
    SS_EACH (item, d->trainable)
        d->arrived[item->weight] = false;
}

static int32_t find_weight(ss_planner *p, int32_t parameter, ss_fault_kind *fault_out)
{
    *fault_out = SS_FAULT_NONE;
    return ss_master_of(p, p->units->weight_of[parameter])->weights;
}

/* Put a gradient into its bucket, and reduce the buckets that are then full and next in turn. */
static void mark_ready(ss_planner *p, int32_t weight, int32_t gradient)
{
    ddp *d = ddp_of(p);
    int32_t bucket = d->bucket_of[weight];
    ss_copy(p, d->storage[bucket], gradient);
    d->arrived[weight] = true;
    d->missing[bucket]--;
    for (; d->launched < d->buckets.count && !d->missing[d->launched]; d->launched++) {
        int32_t storage = d->storage[d->launched];
        ss_wait_stream(p, SS_STREAM_REDUCE, SS_STREAM_COMPUTE);
        int32_t running = p->module;
        p->module = 0;
        ss_op *op = ss_call_group(p, SS_ALL_REDUCE, p->replica_group, storage, storage);
        p->module = running;
        op->stream = SS_STREAM_REDUCE;
        op->device = ss_buffer(p, storage)->device;
    }
}

static void take_gradient(ss_planner *p, int32_t weight, int32_t gradient)
{
    ddp *d = ddp_of(p);
    ss_master *master = ss_master_of(p, weight);
    d->averaged[weight] &= master->gradient != SS_NONE;
    int32_t *local = d->averaged[weight] ? &d->deferred[weight] : &master->gradient;
    ss_accumulate(p, local, gradient);
    if (!p->sync_gradients)
        return;
    mark_ready(p, weight, *local);
    ss_drop(p, &d->deferred[weight]);
    if (!d->rebuilt && !p->job->parallel.find_unused_parameters)
        SS_PUSH(p->scratch, d->arrivals, (ss_item){master->weights, weight});
}

/* Whether some rank's backward reaches the weight in this action, as the ranks' used-map tells. */
static bool used_elsewhere(const ss_planner *p, int32_t weight)
{
    const ss_action *action = &p->job->program.at[p->action - 1];
    bool all_skip = ss_ranks_size(&action->skip.ranks) == p->job->world_size;
    for (size_t name = 0; name < p->model->parameters.count && !all_skip; name++)
        if (p->units->weight_of[name] == weight && p->whole_route->reaches_name[name])
            return true;
    return false;
}

static void mark_unused_ready(ss_planner *p)
{
    ddp *d = ddp_of(p);
    SS_EACH (item, d->trainable) {
        if (d->arrived[item->weight])
            continue;
        ss_master *master = ss_master_of(p, item->weight);
        p->device = ss_buffer(p, master->weights)->device;
        int32_t zeroes = ss_alloc_whole(p, SS_USE_GRADIENTS, ss_parameter(p, item->weight)->dtype,
                                        ss_layout_of_weight(p, item->weight));
        ss_emit_elements(p, SS_OP_ZERO, zeroes, SS_NONE);
        mark_ready(p, item->weight, zeroes);
        d->averaged[item->weight] &= master->gradient != SS_NONE;
        if (master->gradient == SS_NONE && used_elsewhere(p, item->weight))
            master->gradient = ss_share(p, zeroes);
        ss_drop(p, &zeroes);
    }
    p->device = 0;
    ss_call_small(p, SS_ALL_REDUCE, p->replica_group, SS_INT32, d->trainable.count);
}

static void end_backward(ss_planner *p)
{
    ddp *d = ddp_of(p);
    if (!p->sync_gradients)
        return;
    if (p->job->parallel.find_unused_parameters)
        mark_unused_ready(p);
    ss_wait_stream(p, SS_STREAM_COMPUTE, SS_STREAM_REDUCE);
    SS_EACH (item, d->trainable)
        if (!d->arrived[item->weight] && d->unreduced == SS_NONE)
            d->unreduced = item->weight;
    /* With a bucket left open the reducer never finishes, and each rank keeps its own gradients. */
    p->gradients_unshared = d->unreduced != SS_NONE && p->plan->comms.at[SS_GROUP_REPLICA].size > 1;
    for (size_t i = 0; i < d->trainable.count && d->unreduced == SS_NONE; i++) {
        int32_t weight = d->trainable.at[i].weight;
        int32_t gradient = ss_master_of(p, weight)->gradient;
        if (gradient == SS_NONE)
            continue;
        ss_op *copy = ss_copy(p, gradient, d->storage[d->bucket_of[weight]]);
        copy->work.average = true;
        copy->work.accumulate = d->averaged[weight];
        d->averaged[weight] = true;
    }
}

/* A plain state dict only refers to the live tensors. */
static void save_model(ss_planner *p, const ss_action *action)
{
    (void)action;
    if (!p->wrapped)
        ss_move_model(p);
    ss_write_weights(p);
}

static void save_optimizer(ss_planner *p, const ss_action *action)
{
    (void)action;
    ss_write_moments(p);
}

const ss_api_ops ss_ddp_ops = {.wrap = wrap,
                               .begin_forward = begin_forward,
                               .find_weight = find_weight,
                               .take_gradient = take_gradient,
                               .end_backward = end_backward,
                               .save_model = save_model,
                               .save_optimizer = save_optimizer};
