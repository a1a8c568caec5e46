/* FSDP1's forward and backward (torch/distributed/fsdp/_runtime_utils.py).
 *
 * A unit leaves up to two marks on the tape. Its out mark, on its results, gathers it for backward.
 * Its release mark frees it and reduces its gradient; that one stands where the unit was gathered,
 * or on its inputs if the unit is frozen. */
#include "common/planner/fsdp1/fsdp1.h"

#include <string.h>

#include "common/planner/autograd/tape.h"
#include "common/planner/emit.h"
#include "common/planner/optim_params.h"

#define GATHERS_IN_FLIGHT 2

static ss_flat *flat_of(const ss_planner *p, int32_t unit)
{
    return &ss_fsdp1_of(p)->flats[unit];
}

static ss_precision unit_precision(const ss_planner *p, int32_t unit)
{
    return ss_precision_of(p, p->units->list.at[unit].weights.at[0]);
}

/* The shard as a gather's input: a copy if it must be cast, or fetched from the host. */
static int32_t stage_shard(ss_planner *p, int32_t unit)
{
    const ss_flat *flat = flat_of(p, unit);
    int32_t shard = p->masters->at[flat->master].weights;
    ss_precision precision = unit_precision(p, unit);
    if (precision.gathered == precision.stored && !p->job->parallel.cpu_offload)
        return ss_share(p, shard);
    p->stream = SS_STREAM_COPY_IN;
    ss_use use = ss_fsdp1_of(p)->sharded ? SS_USE_COMMUNICATION : SS_USE_PARAMETERS;
    int32_t staged = ss_alloc_part(p, use, precision.gathered, flat->layout);
    ss_copy(p, staged, shard);
    ss_wait_stream(p, SS_STREAM_GATHER, SS_STREAM_COPY_IN);
    ss_record_stream(p, staged, SS_STREAM_GATHER);
    return staged;
}

static void limit_gathers(ss_planner *p)
{
    ss_indices *queue = &ss_fsdp1_of(p)->free_events;
    if (queue->count < GATHERS_IN_FLIGHT)
        return;
    ss_emit_op(p, SS_OP_HOST_WAIT)->event = (uint32_t)queue->at[0];
    memmove(queue->at, queue->at + 1, --queue->count * sizeof *queue->at);
}

/* FSDP takes stranded views for parameters that the script has replaced, and copies them back. */
static bool rejects_stranded_views(const ss_planner *p, const ss_unit *unit)
{
    bool rejects = unit->names.count > unit->weights.count;
    SS_EACH (weight, unit->weights)
        rejects |= ss_parameter(p, *weight)->shape.rank != 1 &&
                   ss_holds(p, SS_TORCH_WRITES_BACK_VECTORS_ONLY);
    return rejects;
}

static void gather(ss_planner *p, int32_t unit)
{
    ss_flat *flat = flat_of(p, unit);
    ss_move_to_unit(p, unit);
    if (flat->stranded && rejects_stranded_views(p, &p->units->list.at[unit]))
        ss_raise_in_unit(p, SS_FAULT_STRANDED_VIEWS, unit);
    int32_t input = flat->gathered == SS_NONE ? stage_shard(p, unit) : SS_NONE;
    limit_gathers(p);
    if (input != SS_NONE && ss_fsdp1_of(p)->sharded) {
        p->stream = SS_STREAM_GATHER;
        flat->gathered =
            ss_alloc_whole(p, SS_USE_PARAMETERS, ss_buffer(p, input)->dtype, flat->layout);
        ss_call_group(p, SS_ALL_GATHER, p->shard_group, flat->gathered, input);
        ss_drop(p, &input);
    } else if (input != SS_NONE) {
        flat->gathered = input;
    }
    p->stream = SS_STREAM_COMPUTE;
    flat->exposed = flat->views_gathered = true;
    flat->views_update = p->updates;
}

static void reshard(ss_planner *p, int32_t unit, bool frees, bool in_forward)
{
    ss_fsdp1 *fsdp = ss_fsdp1_of(p);
    ss_flat *flat = flat_of(p, unit);
    ss_move_to_unit(p, unit);
    if (frees || !fsdp->sharded) {
        ss_record_stream(p, flat->gathered, SS_STREAM_COMPUTE);
        ss_drop(p, &flat->gathered);
    }
    if (frees && p->job->parallel.limit_all_gathers) {
        uint32_t event = fsdp->first_event + 2 * (uint32_t)unit + in_forward;
        ss_record(p, SS_STREAM_COMPUTE, event);
        SS_PUSH(p->scratch, fsdp->free_events, (int32_t)event);
    }
    /* use_orig_params points the parameters back at the shard, unless backward will want them. */
    bool keeps_views = in_forward && p->grad_enabled && ss_keeps_units_gathered(p->job);
    if (p->job->parallel.use_orig_params && !keeps_views)
        flat->views_gathered = false;
    flat->exposed = flat->prefetched = false;
}

static bool frees_in_backward(const ss_planner *p)
{
    return ss_fsdp1_of(p)->sharded && (p->sync_gradients || !ss_keeps_units_gathered(p->job));
}

static void prefetch_backward(ss_planner *p, int32_t unit, ss_prefetch moment)
{
    int32_t place = flat_of(p, unit)->exit_place;
    if (p->job->parallel.backward_prefetch != moment || place <= 0)
        return;
    int32_t earlier = ss_fsdp1_of(p)->exit_order.at[place - 1];
    if (!flat_of(p, earlier)->awaits_backward || flat_of(p, earlier)->prefetched)
        return;
    gather(p, earlier);
    flat_of(p, earlier)->prefetched = true;
}

static void out_mark(ss_planner *p, int32_t unit)
{
    ss_flat *flat = flat_of(p, unit);
    if (flat->ran_out_mark)
        return;
    flat->in_backward = flat->ran_out_mark = true;
    if (flat->awaits_backward && !flat->prefetched)
        gather(p, unit);
    if (flat->awaits_backward)
        ss_wait_stream(p, SS_STREAM_COMPUTE, SS_STREAM_GATHER);
    flat->awaits_backward = false;
    prefetch_backward(p, unit, SS_PREFETCH_PRE);
}

static void release_mark(ss_planner *p, int32_t unit)
{
    flat_of(p, unit)->in_backward = false;
    reshard(p, unit, frees_in_backward(p), false);
    prefetch_backward(p, unit, SS_PREFETCH_POST);
}

/* Autograd concatenates the views' gradients, with zeroes for those that got none. */
static int32_t concatenate_gradients(ss_planner *p, int32_t index)
{
    const ss_unit *unit = &p->units->list.at[index];
    int32_t *gradients = ss_fsdp1_of(p)->gradients;
    size_t present = 0;
    SS_EACH (weight, unit->weights)
        present += gradients[*weight] != SS_NONE;
    if (!present)
        return SS_NONE;
    ss_move_to_unit(p, index);
    int32_t whole = ss_alloc_whole(p, SS_USE_GRADIENTS, unit_precision(p, index).compute,
                                   flat_of(p, index)->layout);
    if (present < unit->weights.count || unit->has_frozen)
        ss_emit_elements(p, SS_OP_ZERO, whole, SS_NONE);
    SS_EACH (weight, unit->weights)
        if (gradients[*weight] != SS_NONE && ss_parameter(p, *weight)->trainable)
            ss_copy(p, whole, gradients[*weight]);
    SS_EACH (weight, unit->weights)
        ss_drop(p, &gradients[*weight]);
    return whole;
}

/* Replace a buffer by a copy in `dtype`. */
static void copy_gradient(ss_planner *p, int32_t *gradient, ss_dtype dtype)
{
    int32_t copy = ss_alloc_whole(p, SS_USE_COMMUNICATION, dtype, ss_buffer(p, *gradient)->layout);
    ss_copy(p, copy, *gradient);
    ss_keep(p, *gradient);
    *gradient = copy;
}

static int32_t scatter_gradient(ss_planner *p, int32_t unit, int32_t whole)
{
    ss_live_buffer gradient = *ss_buffer(p, whole);
    if (!p->job->parallel.use_orig_params && gradient.numel != p->units->list.at[unit].numel)
        copy_gradient(p, &whole, gradient.dtype); /* to pad it */
    int32_t shard = ss_alloc_part(p, SS_USE_GRADIENTS, gradient.dtype, gradient.layout);
    ss_call_group(p, SS_REDUCE_SCATTER, p->shard_group, shard, whole);
    ss_keep(p, whole);
    if (ss_is_hybrid(p->job)) {
        p->stream = SS_STREAM_REPLICA;
        ss_wait_stream(p, SS_STREAM_REPLICA, SS_STREAM_REDUCE);
        ss_record_stream(p, shard, SS_STREAM_REPLICA);
        ss_call_group(p, SS_ALL_REDUCE, p->replica_group, shard, shard);
    }
    return shard;
}

static void reduce_gradient(ss_planner *p, int32_t unit, bool communicates)
{
    ss_fsdp1 *fsdp = ss_fsdp1_of(p);
    ss_flat *flat = flat_of(p, unit);
    size_t kept = p->kept.count;
    int32_t gradient = flat->gradient;
    flat->gradient = SS_NONE;
    ss_move_to_unit(p, unit);
    p->stream = SS_STREAM_REDUCE;
    ss_wait_stream(p, SS_STREAM_REDUCE, SS_STREAM_COMPUTE);
    ss_record_stream(p, gradient, SS_STREAM_REDUCE);
    if (unit_precision(p, unit).reduced != ss_buffer(p, gradient)->dtype)
        copy_gradient(p, &gradient, unit_precision(p, unit).reduced);
    if (fsdp->sharded)
        gradient = scatter_gradient(p, unit, gradient);
    else if (communicates)
        ss_call_group(p, SS_ALL_REDUCE, fsdp->group, gradient, gradient);
    ss_deliver_gradient(p, &flat->master, 1, gradient);
    ss_drop_kept(p, kept);
    p->stream = SS_STREAM_COMPUTE;
}

static void gradient_mark(ss_planner *p, int32_t unit)
{
    int32_t gradient = concatenate_gradients(p, unit);
    if (gradient == SS_NONE)
        return;
    /* Autograd holds a new gradient until its hooks return, also if it was added to an older one.
     */
    ss_accumulate(p, &flat_of(p, unit)->gradient, ss_share(p, gradient));
    release_mark(p, unit);
    if (p->sync_gradients)
        reduce_gradient(p, unit, true);
    ss_drop(p, &gradient);
}

/* The layers' views of the flat parameter are made by the gather, so its gradient is ready only
 * when backward gets back to that point. */
static void gather_for_forward(ss_planner *p, int32_t unit)
{
    ss_flat *flat = flat_of(p, unit);
    gather(p, unit);
    if (!ss_is_taping(p) || !p->units->list.at[unit].trains || flat->has_release_mark)
        return;
    flat->has_release_mark = true;
    ss_hook_here(p, gradient_mark, unit);
}

static void prefetch_forward(ss_planner *p, int32_t unit)
{
    const ss_indices *order = &ss_fsdp1_of(p)->entry_order;
    int32_t place = flat_of(p, unit)->entry_place;
    if (!p->job->parallel.forward_prefetch || place == SS_NONE || (size_t)place + 1 == order->count)
        return;
    ss_flat *next = flat_of(p, order->at[place + 1]);
    if (!next->awaits_forward || next->prefetched)
        return;
    gather_for_forward(p, order->at[place + 1]);
    next->prefetched = true;
}

/* Until the first backward ends, FSDP notes the order of entry, and may compare it across ranks. */
static void note_entry(ss_planner *p, int32_t unit)
{
    ss_fsdp1 *fsdp = ss_fsdp1_of(p);
    if (fsdp->past_first_backward)
        return;
    if (p->training && (p->job->env.debug_detail || ss_holds(p, SS_TORCH_ALWAYS_CHECKS_ORDER))) {
        ss_move_to_unit(p, unit);
        ss_call_small(p, SS_ALL_GATHER, fsdp->group, SS_INT32, 1);
        ss_op *compare = ss_call_small(p, SS_ALL_GATHER, fsdp->group, SS_INT32, 1);
        compare->call.signature = (uint64_t)unit + 1;
        compare->call.checks_order = true;
        ss_host_wait_stream(p, SS_STREAM_COMPUTE);
    }
    int32_t place = flat_of(p, unit)->entry_place;
    if (place == SS_NONE || (place == 0 && ss_holds(p, SS_TORCH_FORGETS_FIRST_ENTRY))) {
        flat_of(p, unit)->entry_place = (int32_t)fsdp->entry_order.count;
        SS_PUSH(p->scratch, fsdp->entry_order, unit);
    }
}

/* A frozen unit is released once all its inputs have their gradients; the oldest gets its last. */
static void mark_frozen_unit(ss_planner *p, int32_t unit, const ss_step *entry)
{
    int32_t oldest = INT32_MAX;
    for (int i = 0; i < entry->input_count; i++)
        if (ss_needs_gradient(p, entry->inputs[i]) && entry->inputs[i] < oldest)
            oldest = entry->inputs[i];
    if (oldest != INT32_MAX)
        ss_hook_value(p, oldest, release_mark, unit);
}

static void enter(ss_planner *p, int32_t unit, const ss_step *entry)
{
    ss_flat *flat = flat_of(p, unit);
    ss_settle_roles(p, ss_fsdp1_of(p)->roles, unit);
    if (flat->master == SS_NONE || flat->in_backward)
        return;
    note_entry(p, unit);
    if (!flat->prefetched)
        gather_for_forward(p, unit);
    flat->awaits_forward = false;
    ss_wait_stream(p, SS_STREAM_COMPUTE, SS_STREAM_GATHER);
    prefetch_forward(p, unit);
    if (ss_is_taping(p) && !flat->has_release_mark && !p->units->list.at[unit].trains) {
        flat->has_release_mark = true;
        mark_frozen_unit(p, unit, entry);
    }
}

static void leave(ss_planner *p, int32_t unit, const ss_step *entry, const ss_step *exit)
{
    (void)entry;
    ss_fsdp1 *fsdp = ss_fsdp1_of(p);
    ss_flat *flat = flat_of(p, unit);
    if (flat->master == SS_NONE || flat->in_backward)
        return;
    /* A unit keeps the place of its first exit since the last backward, unless that was place 0. */
    if (flat->exit_place <= 0)
        flat->exit_place = (int32_t)fsdp->exit_order.count;
    SS_PUSH(p->scratch, fsdp->exit_order, unit);
    bool frees =
        fsdp->sharded && fsdp->roles[unit] != SS_ROLE_ROOT && !ss_keeps_units_gathered(p->job);
    reshard(p, unit, frees, true);
    if (!p->grad_enabled)
        return;
    flat->awaits_backward = flat->ran_out_mark = false;
    for (int i = 0; i < exit->input_count; i++) {
        if (!ss_needs_gradient(p, exit->inputs[i]))
            continue;
        flat->awaits_backward = true;
        ss_hook_value(p, exit->inputs[i], out_mark, unit);
    }
}

static void begin_forward(ss_planner *p, bool whole)
{
    for (size_t unit = 0; unit < p->units->list.count; unit++) {
        ss_flat *flat = &ss_fsdp1_of(p)->flats[unit];
        flat->has_release_mark = false;
        if (whole && p->job->parallel.forward_prefetch) {
            flat->awaits_forward = true;
            flat->prefetched = false;
        }
    }
    ss_wait_stream(p, SS_STREAM_COPY_IN, SS_STREAM_COMPUTE);
    ss_wait_stream(p, SS_STREAM_GATHER, SS_STREAM_COMPUTE);
}

/* A prefetch that nobody used must not still be reading a shard when that is next written. */
static void end_forward(ss_planner *p)
{
    ss_wait_stream(p, SS_STREAM_COMPUTE, SS_STREAM_GATHER);
}

/* Under a name that its unit does not know, a weight stays a view of the shard. */
static int32_t find_original(ss_planner *p, int32_t name, ss_fault_kind *fault_out)
{
    ss_precision precision = ss_precision_of(p, name);
    /* Used after its unit, it has a gradient of its own by the time that backward gets there. */
    bool strays = ss_is_taping(p) && ss_parameter(p, name)->trainable &&
                  flat_of(p, p->units->owner_of[name])->awaits_backward &&
                  ss_holds(p, SS_TORCH_WRITES_BACK_VECTORS_ONLY);
    if (ss_fsdp1_of(p)->sharded)
        *fault_out = SS_FAULT_FLAT_SHARD;
    else if (strays || precision.compute != precision.stored)
        ss_raise_split_tie(p, p->units->weight_of[name], name);
    return ss_master_of(p, name)->weights;
}

static int32_t find_weight(ss_planner *p, int32_t parameter, ss_fault_kind *fault_out)
{
    int32_t unit = p->units->owner_of[parameter];
    const ss_flat *flat = flat_of(p, unit);
    const ss_parallel *parallel = &p->job->parallel;
    if (flat->summoned != SS_NONE)
        return flat->summoned;
    if (p->units->left_out[parameter])
        return find_original(p, parameter, fault_out);
    /* Backward uses what forward saved, whatever the modules' attributes are by then. */
    bool from_tape = p->phase == SS_PHASE_BACKWARD && !p->tape->recomputing;
    if (flat->gathered != SS_NONE && (flat->views_gathered || from_tape))
        return flat->gathered;

    bool watches_views =
        p->grad_enabled && p->units->list.at[unit].trains && !parallel->use_orig_params;
    bool viewed_a_copy =
        flat->views_gathered && unit_precision(p, unit).gathered != unit_precision(p, unit).stored;
    if (!ss_fsdp1_of(p)->sharded && !viewed_a_copy &&
        (from_tape || !watches_views || flat->views_update == p->updates))
        return p->masters->at[flat->master].weights;
    if (parallel->use_orig_params && !flat->views_gathered)
        *fault_out = SS_FAULT_FLAT_SHARD;
    else
        *fault_out = watches_views && !from_tape ? SS_FAULT_STALE_VIEW : SS_FAULT_FREED_STORAGE;
    return SS_NONE;
}

static void take_gradient(ss_planner *p, int32_t weight, int32_t gradient)
{
    ss_fsdp1_of(p)->gradients[weight] = gradient;
}

/* Unsharded weights work outside their unit's forward too, but then no hook reduces their
 * gradients. True if there were any. */
static bool keep_unreduced_gradients(ss_planner *p)
{
    bool found = false;
    for (int32_t unit = 0; unit < (int32_t)p->units->list.count; unit++) {
        int32_t gradient = concatenate_gradients(p, unit);
        if (gradient == SS_NONE)
            continue;
        found = true;
        ss_accumulate(p, &flat_of(p, unit)->gradient, gradient);
        if (p->sync_gradients)
            reduce_gradient(p, unit, false);
    }
    return found;
}

static void end_backward(ss_planner *p)
{
    ss_fsdp1 *fsdp = ss_fsdp1_of(p);
    bool unreduced =
        !fsdp->sharded && (keep_unreduced_gradients(p) || fsdp->group == SS_GROUP_SHARD);
    p->gradients_unshared = unreduced && p->plan->comms.at[SS_GROUP_REPLICA].size > 1;
    ss_wait_stream(p, SS_STREAM_COMPUTE, SS_STREAM_GATHER);
    ss_wait_stream(p, SS_STREAM_COMPUTE, SS_STREAM_REDUCE);
    ss_wait_stream(p, SS_STREAM_COMPUTE, SS_STREAM_REPLICA);
    if (p->sync_gradients && p->job->parallel.cpu_offload)
        ss_host_wait_stream(p, SS_STREAM_COMPUTE);
    for (int32_t unit = 0; unit < (int32_t)p->units->list.count; unit++) {
        ss_flat *flat = &fsdp->flats[unit];
        /* FSDP goes by address, so to it a unit that computes on its own shard looks released. */
        flat->stranded |= p->job->parallel.use_orig_params && flat->exposed &&
                          flat->gathered == p->masters->at[flat->master].weights;
        if (flat->exposed || (p->job->parallel.use_orig_params && flat->views_gathered))
            reshard(p, unit, frees_in_backward(p), false);
        flat->in_backward = flat->ran_out_mark = flat->awaits_backward = flat->prefetched = false;
        flat->exit_place = SS_NONE;
    }
    for (size_t weight = 0; weight < p->model->parameters.count; weight++)
        ss_drop(p, &fsdp->gradients[weight]);
    fsdp->exit_order.count = 0;
    fsdp->past_first_backward = true;
}

static void reduce_norm(ss_planner *p, int32_t total, uint64_t count, ss_dtype dtype)
{
    (void)count;
    (void)dtype;
    if (ss_fsdp1_of(p)->sharded)
        ss_call_group(p, SS_ALL_REDUCE, p->shard_group, total, total)->dtype = SS_FP32;
}

const ss_api_ops ss_fsdp1_ops = {.wrap = ss_fsdp1_wrap,
                                 .begin_forward = begin_forward,
                                 .end_forward = end_forward,
                                 .enter = enter,
                                 .leave = leave,
                                 .find_weight = find_weight,
                                 .take_gradient = take_gradient,
                                 .end_backward = end_backward,
                                 .reduce_norm = reduce_norm,
                                 .summon = ss_fsdp1_summon,
                                 .dismiss = ss_fsdp1_dismiss,
                                 .save_model = ss_fsdp1_save_model,
                                 .save_optimizer = ss_fsdp1_save_optimizer,
                                 .load_model = ss_fsdp1_load_model,
                                 .load_optimizer = ss_fsdp1_load_optimizer};
