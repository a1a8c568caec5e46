/* Findings about memory. */
#include "common/findings/cause.h"
#include "common/findings/symptom.h"
#include "common/findings/words.h"

/* What a prediction may be off by: a twentieth of the peak, for the recordings' 2% and for blocks
 * that fall otherwise, and half of what is only estimated to lie outside the allocator. */
#define PEAK_UNCERTAINTY_DIVISOR 20
#define OUTSIDE_UNCERTAINTY_DIVISOR 2

bool ss_is_logits(const ss_plan *plan, const ss_op *op)
{
    const ss_job *job = plan->annotation->job;
    const ss_model *model = plan->annotation->model;
    uint64_t widest = 0;
    if (op->alloc.use != SS_USE_ACTIVATIONS && op->alloc.use != SS_USE_TEMPORARIES)
        return false;
    if (ss_origin_of(plan, op)->phase == SS_PHASE_OPTIMIZER || ss_module_of(plan, op) == SS_NONE ||
        !job->model.config)
        return false;
    for (int32_t outer = ss_module_of(plan, op); outer != SS_NONE;
         outer = model->modules.at[outer].parent)
        if (model->modules.at[outer].is_block)
            return false;
    SS_EACH (value, model->graph.values)
        widest = ss_max(widest, value->numel);
    return op->alloc.bytes >= widest;
}

static const char *checkpoint_reason(ss_arena *arena, const ss_job *job, const ss_action *action)
{
    if (ss_is_load(action) && action->to == SS_TO_GPU0)
        return ss_format(arena,
                         "Each of the node's %u ranks reads the checkpoint to an unindexed `cuda` "
                         "device, so every copy lands on GPU 0.",
                         job->ranks_per_node);
    if (ss_is_load(action))
        return "The checkpoint is read to the GPU, and stays there beside the live state.";
    if (action->sharded || action->offload_to_cpu)
        return "The save gathers one unit at a time, beside the training state.";
    return ss_format(arena,
                     "A full state dict without offload_to_cpu piles up an unsharded copy on %s, "
                     "beside the training state.",
                     action->rank0_only ? "the GPU of rank 0" : "every GPU");
}

static bool accumulates_unreduced(const ss_job *job, const ss_action *action)
{
    return job->train.no_sync && job->parallel.shard_size > 1 && action &&
           action->kind == SS_ACTION_STEP && action->accumulate > 1;
}

static const char *training_reason(ss_arena *arena, const ss_plan *plan, const ss_oom *oom)
{
    const ss_job *job = plan->annotation->job;
    const ss_op *op = oom->failed.at[0].op;
    const uint64_t *by_use = oom->memory.by_use;
    uint64_t half = oom->memory.allocated / 2;
    bool is_passing = op->alloc.use == SS_USE_ACTIVATIONS || op->alloc.use == SS_USE_TEMPORARIES;
    if (accumulates_unreduced(job, ss_action_at(job, op->section)) &&
        by_use[SS_USE_GRADIENTS] > half / 2)
        return "Under no_sync every rank keeps the unsharded gradients of the whole model until "
               "the last micro-batch, however many GPUs there are.";
    if (ss_is_logits(plan, op) && !job->train.fused_loss)
        return ss_format(
            arena,
            "The loss holds several copies of the logits, each a row of the vocabulary "
            "for every one of a micro-batch's %s tokens.",
            ss_format_count(arena, job->train.batch * job->train.seq_len));
    if (by_use[SS_USE_ACTIVATIONS] + by_use[SS_USE_TEMPORARIES] > half &&
        ss_origin_of(plan, op)->phase != SS_PHASE_OPTIMIZER)
        return ss_format(arena, "Activations grow with the %s tokens of a micro-batch%s.",
                         ss_format_count(arena, job->train.batch * job->train.seq_len),
                         job->train.checkpointing ? "" : ", and every layer keeps its own");
    if (job->parallel.shard_size == 1)
        return ss_format(arena,
                         "Nothing is sharded: each rank holds all %s parameters, with their "
                         "gradients and optimizer state%s.",
                         ss_format_count(arena, plan->annotation->model->parameter_count),
                         job->parallel.api == SS_DDP ? ", and DDP's buckets besides" : "");
    if (ss_plan_program(plan, oom->rank)->annotation->units->list.count == 1)
        return "No module is wrapped, so the whole model is one unit, which is moved, gathered and "
               "reduced in one piece.";
    if (!is_passing && ss_module_of(plan, op) == 0 && ss_parameter_of(plan, op) == SS_NONE)
        return "The root unit's parameters are gathered and reduced as one block.";
    return ss_format(arena, "The state of %s parameters is shared among %u GPUs.",
                     ss_format_count(arena, plan->annotation->model->parameter_count),
                     job->parallel.shard_size);
}

static const char *oom_cause(ss_arena *arena, const ss_plan *plan, const ss_oom *oom)
{
    const ss_job *job = plan->annotation->job;
    const ss_op *op = oom->failed.at[0].op;
    const ss_gpu_memory *memory = &oom->memory;
    uint32_t stale = ss_plan_program(plan, oom->rank)->annotation->stale_step;
    ss_text text = {.arena = arena};
    if (ss_origin_of(plan, op)->phase == SS_PHASE_SAVE ||
        ss_origin_of(plan, op)->phase == SS_PHASE_LOAD)
        ss_text_put(&text, checkpoint_reason(arena, job, ss_action_at(job, op->section)));
    else if (stale && stale <= op->section)
        ss_text_put(&text, "The optimizer keeps an earlier model and its state on the GPU, and "
                           "never clears the new model's gradients.");
    else
        ss_text_put(&text, training_reason(arena, plan, oom));
    ss_text_printf(&text, " Of %s, the GPU then holds %s",
                   ss_format_bytes(arena, job->cluster.gpu_memory),
                   ss_describe_uses(arena, memory->by_use));
    ss_text_printf(&text, "; %s is cached in pieces too small, and CUDA and NCCL take about %s.",
                   ss_format_bytes(arena, memory->reserved - memory->allocated),
                   ss_format_bytes(arena, ss_outside_allocator_bytes(&plan->machine)));
    if (op->alloc.only_warns && !oom->fatal)
        ss_text_printf(&text,
                       " PyTorch only warns and training goes on, but %zu of the checkpoint's "
                       "tensors point into freed memory: it is unloadable.",
                       oom->failed.count);
    return ss_text_string(&text);
}

ss_finding ss_oom_finding(ss_arena *arena, const ss_plan *plan, const ss_oom *oom)
{
    const ss_job *job = plan->annotation->job;
    const ss_failed_alloc *first = &oom->failed.at[0];
    ss_finding finding = {.kind = SS_OUT_OF_MEMORY,
                          .action = (int32_t)first->op->section,
                          .ranks = oom->ranks,
                          .cause = oom_cause(arena, plan, oom),
                          .has_device = true,
                          .device = oom->rank % job->ranks_per_node * job->cluster.gpus_per_rank +
                                    first->op->device,
                          .bytes = first->bytes};
    SS_EACH (alloc, oom->failed)
        SS_PUSH(arena, finding.refused,
                (ss_refused){ss_allocation_label(arena, plan, alloc->op), alloc->bytes});
    finding.symptom = ss_oom_symptom(arena, plan, oom, finding.device);
    finding.summary =
        ss_format(arena, "GPU %u refuses %s for %s%s", finding.device,
                  ss_format_bytes(arena, first->bytes), ss_allocation_label(arena, plan, first->op),
                  oom->fatal ? "" : ", and the checkpoint is unloadable");
    return finding;
}

static const char *host_reason(const ss_job *job, const ss_action *action, const uint64_t *by_use)
{
    if (by_use[SS_USE_CHECKPOINT] > by_use[SS_USE_PARAMETERS] + by_use[SS_USE_OPTIMIZER])
        return ss_is_load(action)
                   ? "Each rank reads its own copy of the checkpoint into host memory."
                   : "The state dict is offloaded to host memory, once for each rank "
                     "that keeps it.";
    if (job->parallel.cpu_offload && by_use[SS_USE_GRADIENTS])
        return "With cpu_offload the shards, gradients and optimizer state live in host memory.";
    if (job->model.init == SS_INIT_ALL_RANKS)
        return "Every rank holds the whole model in host memory before it is wrapped, so more "
               "nodes do not help.";
    if (job->model.init == SS_INIT_LOCAL_RANK0 && job->model.zeroed_placeholders)
        return "One rank a node reads the weights, but the others fill their placeholders with "
               "zeroes, which costs a whole model each.";
    return "The rank that reads the weights holds the whole model in host memory.";
}

ss_finding ss_host_oom_finding(ss_arena *arena, const ss_result *result)
{
    const ss_job *job = result->job;
    int32_t number = result->predicted->host_oom_at;
    const ss_section_memory *memory = &result->predicted->sections[number];
    ss_finding finding = {
        .kind = SS_HOST_OUT_OF_MEMORY,
        .action = number,
        .summary = ss_format(arena, "node %u needs %s of host memory and has %s", memory->host_node,
                             ss_format_bytes(arena, memory->host_peak),
                             ss_format_bytes(arena, job->cluster.host_memory)),
        .cause =
            ss_format(arena, "%s The node's %u ranks together hold %s.",
                      host_reason(job, ss_action_at(job, (uint32_t)number), memory->host_by_use),
                      job->ranks_per_node, ss_describe_uses(arena, memory->host_by_use)),
        .symptom = "failed (exitcode: -9) ... Signal 9 (SIGKILL) received",
        .bytes = memory->host_peak};
    uint32_t first = memory->host_node * job->ranks_per_node;
    ss_ranks_add(arena, &finding.ranks, first, first + job->ranks_per_node - 1);
    return finding;
}

uint32_t ss_peak_action(const ss_result *result)
{
    const ss_outcome *outcome = result->predicted;
    uint32_t action = 0;
    while (action < result->job->program.count &&
           outcome->sections[action].peak.allocated < outcome->peak_allocated)
        action++;
    return action;
}

void ss_warn_of_tight_memory(ss_arena *arena, ss_result *result)
{
    const ss_job *job = result->job;
    const ss_outcome *outcome = result->predicted;
    uint64_t outside = ss_outside_allocator_bytes(&result->plan->machine);
    uint64_t used = ss_min(outcome->peak_allocated + outside, job->cluster.gpu_memory);
    uint64_t margin = job->cluster.gpu_memory - used;
    uint64_t uncertainty =
        outcome->peak_allocated / PEAK_UNCERTAINTY_DIVISOR + outside / OUTSIDE_UNCERTAINTY_DIVISOR;
    if (margin >= uncertainty || outcome->oom.failed.count)
        return;
    uint32_t action = ss_peak_action(result);
    ss_finding finding = {
        .kind = SS_TIGHT_MEMORY,
        .action = (int32_t)action,
        .summary =
            ss_format(arena, "the job fits with only %s to spare", ss_format_bytes(arena, margin)),
        .cause = ss_format(arena, "The prediction may be off by %s. At the peak the GPU holds %s.",
                           ss_format_bytes(arena, uncertainty),
                           ss_describe_uses(arena, outcome->sections[action].peak.by_use)),
        .no_fix = "`shardsim tune` lists settings with more room."};
    ss_ranks_add(arena, &finding.ranks, 0, job->world_size - 1);
    SS_PUSH(arena, result->findings, finding);
}
