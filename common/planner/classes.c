#include "common/planner/classes.h"

#include "common/base/hash.h"
#include "common/base/indices.h"
#include "common/planner/sharding.h"

/* The roles that make a difference in this job. */
typedef struct roles {
    bool first_of_world, first_of_node, first_of_shard_group;
    bool slice_of_each_weight; /* and not only how much of a unit trains */
} roles;

static roles find_roles(const ss_job *job)
{
    roles found = {.first_of_world = job->model.init == SS_INIT_RANK0,
                   .first_of_node = job->model.init == SS_INIT_LOCAL_RANK0};
    SS_EACH (action, job->program) {
        found.first_of_world |= action->rank0_only || action->offload_to_cpu;
        found.first_of_shard_group |= action->rank0_only;
        found.first_of_node |= action->to == SS_TO_GPU0;
        found.slice_of_each_weight |=
            action->kind == SS_ACTION_SAVE_OPTIMIZER &&
            ss_rule_holds(&job->releases, SS_TORCH_GATHERS_STATE_UNEVENLY);
    }
    return found;
}

/* Under use_orig_params a rank has optimizer state for just the trainable elements of its shard.
 * Number the runs of shards between which no trainable weight starts or ends. */
static const uint32_t *slice_signatures(ss_arena *arena, const ss_plan *plan, const ss_units *units,
                                        bool of_every_unit)
{
    const ss_job *job = plan->annotation->job;
    uint32_t parts = job->parallel.shard_size;
    uint32_t *runs = SS_NEW(arena, uint32_t, parts + 1);
    if (job->parallel.api != SS_FSDP1 || !job->parallel.use_orig_params)
        return runs;
    SS_EACH (unit, units->list) {
        if (!unit->trains || !(unit->has_frozen || of_every_unit))
            continue;
        ss_layout layout = ss_flat_layout(arena, job, plan->annotation->model, unit);
        SS_EACH (entry, layout.entries) {
            if (!plan->annotation->model->parameters.at[entry->weight].trainable || !entry->numel)
                continue;
            uint64_t first = entry->start / entry->chunk;
            uint64_t last = (entry->start + entry->numel - 1) / entry->chunk;
            runs[first] = runs[first + 1] = runs[last] = runs[last + 1] = 1;
        }
    }
    for (uint32_t part = 1; part < parts; part++)
        runs[part] += runs[part - 1];
    return runs;
}

static void mark_set(uint64_t *keys, uint32_t world_size, const ss_ranks *ranks, uint64_t label)
{
    if (ss_ranks_size(ranks) == world_size)
        return;
    SS_EACH (range, *ranks)
        for (uint32_t rank = range->first; rank <= range->last; rank++)
            keys[rank] = ss_key_with(keys[rank], label);
}

/* The first rank of a node holds a copy for each of the others that reads to its GPU. */
static void mark_visitors(uint64_t *keys, const ss_job *job, const ss_ranks *readers,
                          uint64_t label)
{
    SS_EACH (range, *readers)
        for (uint32_t rank = range->first; rank <= range->last; rank++) {
            uint32_t host = rank - rank % job->ranks_per_node;
            if (host != rank)
                keys[host] = ss_key_with(keys[host], ~label);
        }
}

static const uint64_t *rank_keys(ss_arena *arena, const ss_plan *plan, const ss_units *units)
{
    const ss_job *job = plan->annotation->job;
    roles used = find_roles(job);
    const uint32_t *slices = slice_signatures(arena, plan, units, used.slice_of_each_weight);
    uint64_t *keys = SS_NEW(arena, uint64_t, job->world_size);
    for (uint32_t rank = 0; rank < job->world_size; rank++) {
        uint32_t part = ss_comm_index(plan->annotation->shards, rank);
        uint64_t role = (used.first_of_world && rank == 0) +
                        2U * (used.first_of_node && rank % job->ranks_per_node == 0) +
                        4U * (used.first_of_shard_group && part == 0);
        keys[rank] = ss_key_with(role + 1, slices[part]);
    }
    uint64_t label = 0;
    SS_EACH (action, job->program) {
        mark_set(keys, job->world_size, &action->ranks, ++label);
        if (action->to == SS_TO_GPU0)
            mark_visitors(keys, job, &action->ranks, label);
        if (action->skip.modules.count)
            mark_set(keys, job->world_size, &action->skip.ranks, ++label);
    }
    return keys;
}

void ss_classes_find(ss_arena *arena, ss_plan *plan, const ss_units *units)
{
    uint32_t world_size = plan->annotation->job->world_size;
    const uint64_t *keys = rank_keys(arena, plan, units);
    size_t slots = 2 * (size_t)world_size;
    int32_t *classes = ss_no_indices(arena, slots); /* an open hash table */
    for (uint32_t rank = 0; rank < world_size; rank++) {
        size_t slot = keys[rank] % slots;
        while (classes[slot] != SS_NONE &&
               keys[plan->programs.at[classes[slot]].rank] != keys[rank])
            slot = (slot + 1) % slots;
        if (classes[slot] == SS_NONE) {
            classes[slot] = (int32_t)plan->programs.count;
            SS_PUSH(arena, plan->programs, (ss_program){.rank = rank});
        }
        ss_ranks_add(arena, &plan->programs.at[classes[slot]].ranks, rank, rank);
    }
}
