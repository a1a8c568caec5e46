/* Deciding how much of the payload a run carries, and whether it can be made at all. */
#include "common/base/limits.h"
#include "common/base/size.h"
#include "common/base/text.h"
#include "common/payload/payload.h"
#include "common/payload/reference.h"
#include "common/planner/sharding.h"
#include "common/plan/verify.h"

/* As if every rank held the whole of the weights and their gradients at once, as some do. The
 * reference is one more copy of the state. */
static uint64_t payload_bytes(const ss_plan *plan)
{
    const ss_job *job = plan->job;
    const ss_units *units = plan->programs.at[0].units;
    uint64_t copies = job->world_size / job->parallel.shard_size + 1;
    uint64_t total = 0;
    for (int32_t i = 0; i < (int32_t)plan->model->parameters.count; i++) {
        const ss_tensor *tensor = &plan->model->parameters.at[i];
        if (units->weight_of[i] != i)
            continue;
        ss_precision precision = ss_weight_precision(job, plan->model, units, i);
        uint64_t state = ss_dtype_bytes(precision.stored);
        uint64_t passing = ss_dtype_bytes(precision.compute);
        if (tensor->trainable) {
            state = 2 * state + 2 * ss_dtype_bytes(precision.moments);
            passing += ss_dtype_bytes(precision.reduced);
        }
        total = ss_add(total, ss_mul(tensor->numel, copies * state + job->world_size * passing));
    }
    return total;
}

static uint64_t forward_passes(const ss_job *job)
{
    uint64_t passes = 0;
    SS_EACH (action, job->program) {
        if (action->kind == SS_ACTION_STEP)
            passes = ss_add(passes, ss_mul(action->repeat, action->accumulate));
        else if (action->kind == SS_ACTION_EVAL)
            passes = ss_add(passes, action->repeat);
    }
    return passes;
}

/* A payload that must be sampled anyway shares the limit among its passes, to bound its time. */
static uint64_t choose_stride(const ss_executor *x, uint64_t bytes)
{
    if (x->ops->is_hardware || bytes <= x->run->payload_limit)
        return 1;
    uint64_t passes = ss_max(1, forward_passes(x->plan->job));
    return ss_min(ss_div_up(ss_mul(bytes, passes), ss_max(x->run->payload_limit, 1)), UINT32_MAX);
}

/* Only a run that ends is judged, and the simulator's ends where its prediction did. */
static bool may_end(const ss_executor *x)
{
    const ss_outcome *predicted = x->run->predicted;
    return x->ops->is_hardware ||
           (!predicted->stall.trouble && !predicted->raised.count &&
            !predicted->shortage.refused.count && predicted->host_short_at == SS_NONE);
}

static bool cuts_tensor_groups(const ss_job *job, const ss_ranks *ranks)
{
    uint32_t size = job->parallel.tensor.size;
    SS_EACH (range, *ranks)
        if (range->first % size || (range->last + 1) % size)
            return true;
    return false;
}

/* The ranks of a tensor group share their data, and the reference takes them to step alike. */
static bool tensor_groups_part_ways(const ss_job *job)
{
    SS_EACH (action, job->program)
        if (action->kind == SS_ACTION_STEP && (cuts_tensor_groups(job, &action->ranks) ||
                                               cuts_tensor_groups(job, &action->skip.ranks)))
            return true;
    return false;
}

/* The payload reads a checkpoint as the model is wrapped, so nothing may use it before then. */
static ss_status refuse_early_use(const ss_job *job, ss_error *err)
{
    const ss_action *early = NULL;
    bool loaded = false;
    SS_EACH (action, job->program) {
        if (action->kind == SS_ACTION_WRAP && early)
            return ss_fail_at(err, early->at, "with --checkpoint-dir, this %s must come after wrap",
                              ss_action_name(early->kind));
        loaded |= action->kind == SS_ACTION_LOAD_MODEL;
        if ((action->kind == SS_ACTION_SAVE_MODEL && loaded) ||
            (action->kind == SS_ACTION_LOAD_OPTIMIZER && job->parallel.use_orig_params))
            early = action;
    }
    return SS_OK;
}

static ss_status refuse_impossible(ss_executor *x, uint64_t bytes)
{
    const ss_job *job = x->plan->job;
    bool has_files = x->run->checkpoint_dir || job->model.weights_path;
    if (has_files && x->stride > 1)
        return ss_fail(x->err, SS_EINPUT,
                       "%s needs the whole payload, which is %s; raise --payload-limit to %lluMiB, "
                       "or rehearse a model with fewer layers",
                       x->run->checkpoint_dir ? "--checkpoint-dir" : "model.weights",
                       ss_format_bytes(x->scratch, bytes),
                       (unsigned long long)ss_div_up(bytes, SS_MIB));
    if (x->run->checkpoint_dir && x->run->unchecked)
        return ss_fail(x->err, SS_EINPUT,
                       "--unchecked cannot write checkpoints; leave out one of the two");
    if (x->run->checkpoint_dir)
        SS_TRY(refuse_early_use(job, x->err));
    uint64_t ops = 0;
    SS_EACH (program, x->plan->programs)
        ops = ss_add(ops, ss_mul(ss_program_count(program, NULL), ss_ranks_size(&program->ranks)));
    if (ops > SS_MAX_EXECUTED_OPS && !x->ops->is_hardware)
        return ss_fail_at(
            x->err, ss_job_position(job, "cluster"),
            "playing every rank takes more than %s operations; `shardsim check` gives the "
            "same verdict at any size",
            ss_format_count(x->scratch, SS_MAX_EXECUTED_OPS));
    return ss_plan_verify(x->plan, x->err);
}

ss_status ss_payload_prepare(ss_executor *x)
{
    const ss_plan *plan = x->plan;
    size_t parameters = plan->model->parameters.count;
    uint64_t bytes = payload_bytes(plan);
    x->stride = choose_stride(x, bytes);
    SS_TRY(refuse_impossible(x, bytes));

    x->outcome->payload = SS_NEW(x->arena, ss_payload_result, 1);
    x->outcome->payload->stride = x->stride;
    x->outcome->payload->has_unchecked_gradients = tensor_groups_part_ways(plan->job);
    x->verifies = x->run->verifies && may_end(x) && !x->outcome->payload->has_unchecked_gradients;
    x->weight_keys = SS_NEW(x->scratch, uint64_t, parameters);
    for (size_t i = 0; i < parameters; i++)
        x->weight_keys[i] =
            ss_key_with(ss_hash_string(plan->model->parameters.at[i].name), plan->job->train.seed);
    x->weight_is_used = ss_weights_reached(x->scratch, plan, NULL);
    SS_EACH (walker, x->walkers) {
        walker->allocs = SS_NEW(x->scratch, const ss_op *, walker->program->buffer_count);
        walker->placements = SS_NEW(x->scratch, ss_placement *, walker->program->layouts.count);
        walker->progress.updates = SS_NEW(x->scratch, uint64_t, parameters);
    }
    if (x->run->checkpoint_dir || plan->job->model.weights_path)
        SS_TRY(ss_persist_create(x->scratch, plan, x->run->checkpoint_dir, x->peers, &x->persist,
                                 x->err));
    if (!x->verifies || x->ops->is_hardware)
        return SS_OK;
    x->reference = ss_reference_create(x->scratch, plan, x->weight_keys, x->stride, x->peers);
    ss_status status = plan->job->model.weights_path
                           ? ss_reference_read_initial(x->reference, x->persist, x->err)
                           : SS_OK;
    return ss_peers_agree(x->peers, status, x->err);
}
