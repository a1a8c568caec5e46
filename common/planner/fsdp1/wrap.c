/* Making FSDP1's units (torch/distributed/fsdp/_init_utils.py): each is moved to the GPU whole,
 * synchronised if the job asks, flattened, and cut down to this rank's shard. */
#include "common/base/indices.h"
#include "common/planner/buckets.h"
#include "common/planner/emit.h"
#include "common/planner/fsdp1/fsdp1.h"
#include "common/planner/optim_params.h"

typedef struct wrapper {
    ss_planner *p;
    ss_masters *shards;
    bool *buffer_sent;
} wrapper;

/* The buffers below a unit, sent before or not, and then its weights. */
static ss_items unit_tensors(wrapper *w, const ss_unit *unit, bool sent_buffers_too)
{
    ss_planner *p = w->p;
    ss_items items = {0};
    for (int32_t i = 0; i < (int32_t)p->model->buffers.count; i++) {
        const ss_tensor *buffer = &p->model->buffers.at[i];
        if (!ss_module_contains(p->model, unit->module, buffer->module) || buffer->same_as != i ||
            (w->buffer_sent[i] && !sent_buffers_too))
            continue;
        w->buffer_sent[i] = true;
        SS_PUSH(p->scratch, items, (ss_item){ss_materialize_buffer(p, i), SS_NONE});
    }
    SS_EACH (weight, unit->weights)
        SS_PUSH(p->scratch, items, (ss_item){ss_materialize_weight(p, *weight), *weight});
    return items;
}

static void synchronise(wrapper *w, const ss_unit *unit)
{
    ss_planner *p = w->p;
    ss_items items = unit_tensors(w, unit, false);
    if (!p->job->parallel.sync_module_states)
        return;
    ss_group_kind own = ss_fsdp1_of(p)->group;
    if (!ss_is_hybrid(p->job) || !ss_fsdp1_of(p)->sharded ||
        !ss_holds(p, SS_TORCH_SYNCS_REPLICAS)) {
        ss_broadcast_items(p, own, &items);
        return;
    }
    bool replicas_first = ss_holds(p, SS_TORCH_SYNCS_REPLICAS_FIRST);
    ss_broadcast_items(p, replicas_first ? p->replica_group : own, &items);
    items = unit_tensors(w, unit, replicas_first);
    ss_broadcast_items(p, replicas_first ? own : p->replica_group, &items);
}

/* Under use_orig_params only the trainable slices of a shard get optimizer state. */
static int32_t trainable_layout(ss_planner *p, const ss_layout *flat)
{
    ss_layout layout = {.parts = flat->parts, .packed = true};
    SS_EACH (entry, flat->entries)
        if (ss_parameter(p, entry->weight)->trainable)
            SS_PUSH(p->scratch, layout.entries, *entry);
    return ss_add_layout(p, &layout);
}

static void flatten(wrapper *w, int32_t index)
{
    ss_planner *p = w->p;
    const ss_unit *unit = &p->units->list.at[index];
    ss_flat *flat = &ss_fsdp1_of(p)->flats[index];
    ss_layout layout = ss_flat_layout(p->scratch, p->job, p->model, unit);
    ss_dtype dtype = ss_parameter(p, unit->weights.at[0])->dtype;
    flat->layout = ss_add_layout(p, &layout);
    p->annotation->unit_layouts.at[index] = flat->layout;

    int32_t whole = ss_alloc_whole(p, SS_USE_PARAMETERS, dtype, flat->layout);
    SS_EACH (weight, unit->weights)
        ss_copy(p, whole, ss_master_of(p, *weight)->weights);
    SS_EACH (weight, unit->weights)
        ss_retire_weight(p, *weight);
    int32_t shard = whole;
    if (ss_fsdp1_of(p)->sharded) {
        shard = ss_alloc_part(p, SS_USE_PARAMETERS, dtype, flat->layout);
        ss_copy(p, shard, whole);
        ss_drop(p, &whole);
    }

    ss_master master = ss_shard_master(p, shard, unit->weights.at[0]);
    master.trains = unit->trains;
    if (unit->has_frozen)
        master.state_layout = trainable_layout(p, &layout);
    flat->master = (int32_t)w->shards->count;
    SS_PUSH(p->scratch, *w->shards, master);
}

static void make_unit(wrapper *w, int32_t index)
{
    ss_planner *p = w->p;
    const ss_unit *unit = &p->units->list.at[index];
    ss_fsdp1_of(p)->flats[index] = (ss_flat){.layout = SS_NONE,
                                             .master = SS_NONE,
                                             .gathered = SS_NONE,
                                             .summoned = SS_NONE,
                                             .gradient = SS_NONE,
                                             .entry_place = SS_NONE,
                                             .exit_place = SS_NONE};
    ss_move_to_unit(p, index);
    synchronise(w, unit);
    ss_require_uniform(p, unit, SS_FAULT_MIXED_DTYPES, false);
    if (!p->job->parallel.use_orig_params || !ss_holds(p, SS_TORCH_ALIGNS_ORIG_PARAMS))
        ss_require_uniform(p, unit, SS_FAULT_MIXED_TRAINABLE, false);
    if (unit->weights.count)
        flatten(w, index);
}

/* accelerate widens the shards once all are made. The payload's weights are defined in the dtype in
 * which they are kept, so a rank that has them makes them again. */
static void upcast(ss_planner *p, ss_master *master)
{
    ss_live_buffer narrow = *ss_buffer(p, master->weights);
    ss_dtype dtype = ss_precision_of(p, master->weight).stored;
    if (narrow.dtype == dtype)
        return;
    p->module = master->module;
    p->device = narrow.device;
    int32_t wide = ss_alloc_part(p, SS_USE_PARAMETERS, dtype, narrow.layout);
    bool has_values = ss_starts_with_values(p->job, p->rank) || p->job->parallel.sync_module_states;
    ss_fill_weights(p, wide, has_values);
    ss_drop(p, &master->weights);
    master->weights = wide;
}

void ss_fsdp1_wrap(ss_planner *p)
{
    size_t unit_count = p->units->list.count;
    ss_fsdp1 *fsdp = p->api_state = SS_NEW(p->scratch, ss_fsdp1, 1);
    fsdp->flats = SS_NEW(p->scratch, ss_flat, unit_count);
    fsdp->roles = SS_NEW(p->scratch, ss_role, unit_count);
    fsdp->gradients = ss_no_indices(p->scratch, p->model->parameters.count);
    fsdp->first_event = ss_new_events(p, 2 * unit_count);
    fsdp->sharded = p->job->parallel.shard_size > 1;
    /* A hybrid whose shard group is one rank falls back to no_shard on that very group. */
    fsdp->group = fsdp->sharded || ss_is_hybrid(p->job) ? p->shard_group : p->replica_group;

    ss_check_policy(p);
    wrapper w = {.p = p,
                 .shards = SS_NEW(p->scratch, ss_masters, 1),
                 .buffer_sent = SS_NEW(p->scratch, bool, p->model->buffers.count)};
    SS_EACH (index, p->units->made)
        make_unit(&w, *index);
    SS_EACH (master, *w.shards)
        upcast(p, master);
    for (size_t i = 0; i < p->model->parameters.count; i++)
        p->master_of[i] = fsdp->flats[p->units->owner_of[i]].master;
    ss_adopt_masters(p, w.shards);
}
