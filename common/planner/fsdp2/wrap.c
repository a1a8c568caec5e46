/* Making FSDP2's units (torch/distributed/fsdp/_fully_shard/_fsdp_init.py), and sending them rank
 * 0's values as set_model_state_dict does. */
#include "common/base/indices.h"
#include "common/planner/emit.h"
#include "common/planner/fsdp2/fsdp2.h"
#include "common/planner/optim_params.h"

static int32_t alloc_shard(ss_planner *p, int32_t weight)
{
    ss_layout layout =
        ss_rows_layout(p->scratch, p->model, &weight, 1, p->job->parallel.shard_size);
    p->parameter = weight;
    return ss_alloc_part(p, SS_USE_PARAMETERS, ss_parameter(p, weight)->dtype,
                         ss_add_layout(p, &layout));
}

/* Only a model that every rank built for real is moved to the GPU to be cut there. */
static void make_unit(ss_planner *p, int32_t index, ss_masters *shards, int32_t *master_of)
{
    const ss_unit *unit = &p->units->list.at[index];
    ss_init init = p->job->model.init;
    ss_layout layout = ss_rows_layout(p->scratch, p->model, unit->weights.at, unit->weights.count,
                                      p->job->parallel.shard_size);
    p->annotation->unit_layouts.at[index] = ss_add_layout(p, &layout);
    ss_fsdp2_of(p)->units[index] =
        (ss_sharded_unit){.layout = p->annotation->unit_layouts.at[index], .arriving = SS_NONE};
    ss_move_to_unit(p, index);
    for (size_t i = 0; i < unit->weights.count && init == SS_INIT_ALL_RANKS; i++)
        ss_materialize_weight(p, unit->weights.at[i]);
    SS_EACH (weight, unit->weights) {
        int32_t shard = alloc_shard(p, *weight);
        if (init == SS_INIT_ALL_RANKS)
            ss_copy(p, shard, ss_master_of(p, *weight)->weights);
        else
            ss_fill_weights(p, shard, init == SS_INIT_META);
        if (init == SS_INIT_ALL_RANKS)
            ss_retire_weight(p, *weight);
        master_of[*weight] = (int32_t)shards->count;
        SS_PUSH(p->scratch, *shards, ss_shard_master(p, shard, *weight));
    }
}

/* A module that has names in two units would be sharded twice, unless it is a unit itself. */
static void reject_shared_modules(ss_planner *p)
{
    for (int32_t i = 0; i < (int32_t)p->model->parameters.count; i++)
        if (ss_units_around(p->units, p->model, ss_parameter(p, i)->module) !=
            p->units->owner_of[i])
            ss_raise_split_tie(p, p->units->weight_of[i], i);
}

static void broadcast_parameter(ss_planner *p, int32_t name, const ss_master *shard)
{
    p->module = shard->module;
    p->parameter = name;
    int32_t whole = ss_alloc_whole(p, SS_USE_CHECKPOINT, ss_parameter(p, name)->dtype,
                                   ss_layout_of_weight(p, shard->weight));
    ss_fill_weights(p, whole, p->rank == 0);
    ss_call_group(p, SS_BROADCAST, SS_GROUP_WORLD, whole, whole);
    ss_copy(p, shard->weights, whole);
    ss_drop(p, &whole);
    p->parameter = SS_NONE;
}

/* A state dict lists each module's parameters and then its persistent buffers. */
static void broadcast_state_dict(ss_planner *p, const ss_masters *shards, const int32_t *master_of)
{
    const ss_tensors *buffers = &p->model->buffers;
    size_t count = p->model->parameters.count;
    ss_call_blocking(p, SS_OBJECT, SS_GROUP_WORLD);
    size_t next = 0;
    for (int32_t name = 0; (size_t)name <= count; name++) {
        int32_t module = (size_t)name < count ? ss_parameter(p, name)->module : INT32_MAX;
        for (; next < buffers->count && buffers->at[next].module < module; next++)
            if (buffers->at[next].persistent)
                ss_call_small(p, SS_BROADCAST, SS_GROUP_WORLD, buffers->at[next].dtype,
                              buffers->at[next].numel);
        if ((size_t)name < count)
            broadcast_parameter(p, name, &shards->at[master_of[p->units->weight_of[name]]]);
    }
}

void ss_fsdp2_wrap(ss_planner *p)
{
    size_t count = p->model->parameters.count;
    ss_fsdp2 *fsdp = p->api_state = SS_NEW(p->scratch, ss_fsdp2, 1);
    fsdp->units = SS_NEW(p->scratch, ss_sharded_unit, p->units->list.count);
    fsdp->roles = SS_NEW(p->scratch, ss_role, p->units->list.count);
    fsdp->unsharded = ss_no_indices(p->scratch, count);
    fsdp->gradients = ss_no_indices(p->scratch, count);
    fsdp->accumulated = ss_no_indices(p->scratch, count);
    fsdp->communicates =
        p->job->parallel.shard_size > 1 || !ss_holds(p, SS_TORCH_SKIPS_LONE_GROUPS);
    fsdp->replicates = ss_is_hybrid(p->job) || p->job->parallel.strategy == SS_NO_SHARD;
    fsdp->first_event = ss_new_events(p, p->units->list.count);
    fsdp->last_gather = (ss_lingering){SS_NONE, ss_new_events(p, 1)};
    fsdp->last_reduction = (ss_lingering){SS_NONE, ss_new_events(p, 1)};

    if (!ss_holds(p, SS_TORCH_HAS_FSDP2))
        ss_raise(p, ss_new_fault(SS_FAULT_NO_FSDP2, 0, SS_NONE));
    ss_check_policy(p);
    reject_shared_modules(p);
    ss_masters *shards = SS_NEW(p->scratch, ss_masters, 1);
    int32_t *master_of = ss_no_indices(p->scratch, count);
    SS_EACH (index, p->units->made)
        make_unit(p, *index, shards, master_of);
    p->module = p->parameter = SS_NONE;
    for (size_t i = 0; i < p->model->buffers.count; i++)
        ss_materialize_buffer(p, (int32_t)i);
    if (p->job->model.init == SS_INIT_RANK0 || p->job->model.init == SS_INIT_LOCAL_RANK0)
        broadcast_state_dict(p, shards, master_of);
    SS_EACH (master, *p->masters)
        ss_retire_weight(p, master->weight);
    p->master_of = master_of;
    ss_adopt_masters(p, shards);
}
