#include "common/planner/sharding.h"

#include "common/base/size.h"

#define FLAT_ALIGNMENT_BYTES 16

uint32_t ss_data_ranks(const ss_job *job)
{
    return job->world_size / job->parallel.tensor.size;
}

bool ss_is_hybrid(const ss_job *job)
{
    ss_strategy strategy = job->parallel.strategy;
    return job->parallel.api != SS_DDP &&
           (strategy == SS_HYBRID_SHARD || strategy == SS_HYBRID_SHARD_ZERO2);
}

bool ss_keeps_units_gathered(const ss_job *job)
{
    ss_strategy strategy = job->parallel.strategy;
    return strategy == SS_SHARD_GRAD_OP || strategy == SS_HYBRID_SHARD_ZERO2 ||
           (job->parallel.api == SS_FSDP2 && job->parallel.reshard_after_forward == SS_NO);
}

/* FSDP2 gathers a unit of several dtypes as bytes. The payload has one dtype to a buffer, so it
 * takes the narrowest, which fits. */
static ss_dtype narrowest_dtype(const ss_model *model, const ss_unit *unit)
{
    ss_dtype narrowest = model->parameters.at[unit->weights.at[0]].dtype;
    SS_EACH (weight, unit->weights) {
        ss_dtype dtype = model->parameters.at[*weight].dtype;
        if (ss_dtype_bytes(dtype) < ss_dtype_bytes(narrowest))
            narrowest = dtype;
    }
    return narrowest;
}

ss_precision ss_weight_precision(const ss_job *job, const ss_model *model, const ss_units *units,
                                 int32_t weight)
{
    const ss_parallel *parallel = &job->parallel;
    const ss_unit *unit = &units->list.at[units->owner_of[weight]];
    ss_dtype stored = model->parameters.at[weight].dtype;
    if (parallel->upcast && parallel->param_dtype && unit->trains)
        stored = SS_FP32;
    ss_precision precision = {stored, stored, stored, stored, stored, stored};
    if (job->train.optimizer == SS_SGD)
        precision.moments = SS_NO_DTYPE;
    else if (job->train.optimizer == SS_ADAMW_8BIT)
        precision.moments = SS_UINT8;
    if (parallel->api == SS_DDP)
        return precision;

    if (parallel->param_dtype)
        precision.gathered = precision.compute = parallel->param_dtype;
    else if (unit->mixes_dtypes)
        precision.gathered = narrowest_dtype(model, unit);
    precision.reduced = parallel->reduce_dtype ? parallel->reduce_dtype : precision.compute;
    precision.accumulated = parallel->api == SS_FSDP2 ? precision.reduced : precision.compute;
    return precision;
}

ss_layout ss_flat_layout(ss_arena *arena, const ss_job *job, const ss_model *model,
                         const ss_unit *unit)
{
    const ss_parallel *parallel = &job->parallel;
    bool aligns =
        parallel->use_orig_params && ss_rule_holds(&job->releases, SS_TORCH_ALIGNS_ORIG_PARAMS);
    ss_layout layout = {.parts = parallel->shard_size};
    uint64_t total = 0;
    SS_EACH (weight, unit->weights) {
        const ss_tensor *tensor = &model->parameters.at[*weight];
        ss_dtype dtype = parallel->param_dtype ? parallel->param_dtype : tensor->dtype;
        if (aligns)
            total = ss_round_up(total, FLAT_ALIGNMENT_BYTES / ss_dtype_bytes(dtype));
        SS_PUSH(arena, layout.entries,
                (ss_entry){.weight = *weight, .numel = tensor->numel, .start = total});
        total += tensor->numel;
    }
    /* Aligned parameters are padded for their process group even when it does not shard them. */
    if (aligns && parallel->strategy == SS_NO_SHARD)
        total = ss_round_up(total, ss_data_ranks(job));
    layout.part_numel = ss_div_up(total, layout.parts);
    SS_EACH (entry, layout.entries)
        entry->chunk = layout.part_numel;
    return layout;
}

ss_layout ss_rows_layout(ss_arena *arena, const ss_model *model, const int32_t *weights,
                         size_t count, uint32_t parts)
{
    ss_layout layout = {.parts = parts};
    layout.entries.at = SS_NEW(arena, ss_entry, count);
    layout.entries.count = count;
    for (size_t i = 0; i < count; i++) {
        const ss_tensor *tensor = &model->parameters.at[weights[i]];
        uint64_t rows = tensor->shape.rank ? ss_max(tensor->shape.dims[0], 1) : 1;
        uint64_t chunk = ss_div_up(rows, parts) * (tensor->numel / rows);
        layout.entries.at[i] = (ss_entry){.weight = weights[i],
                                          .numel = tensor->numel,
                                          .chunk = chunk,
                                          .base = layout.part_numel};
        layout.part_numel += chunk;
    }
    return layout;
}
