#include "common/planner/optim_params.h"

#include "common/planner/emit.h"

static ss_master new_master(const ss_planner *p, int32_t weights, int32_t weight)
{
    return (ss_master){.weights = weights,
                       .gradient = SS_NONE,
                       .moments = {SS_NONE, SS_NONE},
                       .module = p->module,
                       .weight = weight,
                       .state_layout = SS_NONE,
                       .trains = ss_parameter(p, weight)->trainable};
}

/* Meta tensors have no memory, and pages that nobody touches cost none. */
static bool fills_host_memory(const ss_planner *p)
{
    return !ss_builds_on_meta(p->job, p->rank) &&
           (ss_starts_with_values(p->job, p->rank) || p->job->model.zeroed_placeholders);
}

static int32_t build_weight(ss_planner *p, int32_t weight)
{
    const ss_tensor *tensor = ss_parameter(p, weight);
    bool copy_of_a_tie =
        tensor->same_as != weight && p->units->weight_of[tensor->same_as] == tensor->same_as;
    if (!fills_host_memory(p) || copy_of_a_tie)
        return SS_NONE;
    p->device = SS_HOST;
    p->parameter = weight;
    return ss_alloc_plain(p, SS_USE_PARAMETERS, tensor->dtype, tensor->numel);
}

void ss_build_model(ss_planner *p)
{
    ss_masters *earlier = p->masters;
    p->masters = SS_NEW(p->scratch, ss_masters, 1);
    for (int32_t i = 0; i < (int32_t)p->model->parameters.count; i++) {
        if (p->units->weight_of[i] != i)
            continue;
        p->module = ss_parameter(p, i)->module;
        p->master_of[i] = (int32_t)p->masters->count;
        SS_PUSH(p->scratch, *p->masters, new_master(p, build_weight(p, i), i));
    }
    p->parameter = p->module = SS_NONE;
    for (size_t i = 0; i < p->model->buffers.count; i++)
        ss_drop(p, &p->module_buffers[i]);
    if (earlier && earlier != p->optimized)
        SS_EACH (master, *earlier)
            ss_drop(p, &master->weights);
}

int32_t ss_materialize_weight(ss_planner *p, int32_t weight)
{
    ss_master *master = ss_master_of(p, weight);
    const ss_tensor *tensor = ss_parameter(p, weight);
    p->device = p->model->modules.at[tensor->module].device;
    if (master->weights != SS_NONE && ss_buffer(p, master->weights)->device != SS_HOST)
        return master->weights;
    p->parameter = weight;
    int32_t buffer =
        ss_alloc_whole(p, SS_USE_PARAMETERS, tensor->dtype, ss_layout_of_weight(p, weight));
    ss_fill_weights(p, buffer, ss_starts_with_values(p->job, p->rank));
    p->parameter = SS_NONE;
    ss_drop(p, &master->weights);
    master->weights = buffer;
    return buffer;
}

int32_t ss_materialize_buffer(ss_planner *p, int32_t index)
{
    const ss_tensor *tensor = &p->model->buffers.at[index];
    int32_t *buffer = &p->module_buffers[tensor->same_as];
    p->device = p->model->modules.at[tensor->module].device;
    if (*buffer == SS_NONE)
        *buffer = ss_alloc_plain(p, SS_USE_PARAMETERS, tensor->dtype, tensor->numel);
    return *buffer;
}

void ss_move_model(ss_planner *p)
{
    SS_EACH (master, *p->masters)
        ss_materialize_weight(p, master->weight);
    for (size_t i = 0; i < p->model->buffers.count; i++)
        ss_materialize_buffer(p, (int32_t)i);
}

/* Only use_orig_params keeps the Parameter objects that an earlier optimizer holds. */
static bool optimizer_follows_shards(const ss_planner *p)
{
    return p->job->parallel.api == SS_FSDP1 && p->job->parallel.use_orig_params;
}

void ss_retire_weight(ss_planner *p, int32_t weight)
{
    if (p->optimized != p->masters || optimizer_follows_shards(p))
        ss_drop(p, &ss_master_of(p, weight)->weights);
}

ss_master ss_shard_master(ss_planner *p, int32_t shard, int32_t weight)
{
    if (!p->job->parallel.cpu_offload)
        return new_master(p, shard, weight);
    ss_live_buffer on_gpu = *ss_buffer(p, shard);
    p->device = SS_HOST;
    int32_t on_host = ss_alloc_part(p, SS_USE_PARAMETERS, on_gpu.dtype, on_gpu.layout);
    p->device = on_gpu.device;
    ss_copy(p, on_host, shard);
    ss_drop(p, &shard);
    return new_master(p, on_host, weight);
}

void ss_adopt_masters(ss_planner *p, ss_masters *shards)
{
    if (p->optimized == p->masters && optimizer_follows_shards(p))
        p->optimized = shards;
    p->masters = shards;
}

/* Where a first gradient goes: it stays in `reduced` if dtype and device allow. */
static int32_t first_gradient(ss_planner *p, const ss_master *master, int32_t reduced)
{
    ss_live_buffer weights = *ss_buffer(p, master->weights);
    ss_live_buffer sum = *ss_buffer(p, reduced);
    int32_t gradient = SS_NONE;
    if (weights.dtype == sum.dtype && weights.device == sum.device) {
        gradient = ss_share(p, reduced);
    } else {
        p->device = weights.device;
        gradient = ss_alloc_part(p, SS_USE_GRADIENTS, weights.dtype, sum.layout);
        p->device = sum.device;
    }
    return gradient;
}

/* Masters of one unit share a gradient buffer, usually with their neighbours. */
static bool shares_earlier_gradient(const ss_planner *p, const int32_t *indices, size_t index)
{
    for (size_t i = index; i-- > 0;)
        if (p->masters->at[indices[i]].gradient == p->masters->at[indices[index]].gradient)
            return true;
    return false;
}

void ss_deliver_gradient(ss_planner *p, const int32_t *indices, size_t count, int32_t reduced)
{
    bool some_have_none = false;
    for (size_t i = 0; i < count; i++) {
        int32_t gradient = p->masters->at[indices[i]].gradient;
        some_have_none |= gradient == SS_NONE;
        if (gradient == SS_NONE || shares_earlier_gradient(p, indices, i))
            continue;
        ss_op *copy = ss_copy(p, gradient, reduced);
        copy->work.average = copy->work.accumulate = true;
    }
    if (some_have_none) {
        int32_t gradient = first_gradient(p, &p->masters->at[indices[0]], reduced);
        ss_copy(p, gradient, reduced)->work.average = true;
        for (size_t i = 0; i < count; i++)
            if (p->masters->at[indices[i]].gradient == SS_NONE)
                p->masters->at[indices[i]].gradient = ss_share(p, gradient);
        ss_drop(p, &gradient);
    }
    ss_drop(p, &reduced);
}
