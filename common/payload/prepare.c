#include "common/payload/prepare.h"

#include "common/base/size.h"
#include "common/base/text.h"
#include "common/payload/kernel.h"
#include "common/payload/reference.h"
#include "common/plan/verify.h"
#include "common/planner/engines.h"

/* As if every rank held the whole of the weights and their gradients at once, as some do. The
 * reference is one more copy of the state. */
static uint64_t payload_bytes(const ss_plan *plan)
{
    const ss_job *job = plan->annotation->job;
    const ss_units *units = plan->programs.at[0].annotation->units;
    uint64_t copies = job->world_size / job->parallel.shard_size + 1;
    uint64_t total = 0;
    for (int32_t i = 0; i < (int32_t)plan->annotation->model->parameters.count; i++) {
        const ss_tensor *tensor = &plan->annotation->model->parameters.at[i];
        if (units->weight_of[i] != i)
            continue;
        ss_precision precision = ss_weight_precision(job, plan->annotation->model, units, i);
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
    if (x->is_hardware || bytes <= ss_payload_of(x)->options.limit)
        return 1;
    uint64_t passes = ss_max(1, forward_passes(ss_payload_of(x)->job));
    return ss_min(ss_div_up(ss_mul(bytes, passes), ss_max(ss_payload_of(x)->options.limit, 1)),
                  UINT32_MAX);
}

/* Only a run that ends is judged, and the simulator's ends where its prediction did. */
static bool may_end(const ss_executor *x)
{
    const ss_outcome *predicted = x->run->predicted;
    return x->is_hardware || (!predicted->stall.status && !predicted->raised.count &&
                              !predicted->oom.failed.count && predicted->host_oom_at == SS_NONE);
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
    const ss_job *job = ss_payload_of(x)->job;
    bool has_files =
        ss_payload_of(x)->options.checkpoint_dir || ss_trained_model(job)->weights_path;
    if (has_files && ss_payload_of(x)->stride > 1)
        return ss_fail(
            x->err, SS_EINPUT,
            "%s needs the whole payload, which is %s; raise --payload-limit to %lluMiB, "
            "or rehearse a model with fewer layers",
            ss_payload_of(x)->options.checkpoint_dir ? "--checkpoint-dir" : "model.weights",
            ss_format_bytes(x->scratch, bytes), (unsigned long long)ss_div_up(bytes, SS_MIB));
    if (ss_payload_of(x)->options.checkpoint_dir && x->run->unchecked)
        return ss_fail(x->err, SS_EINPUT,
                       "--unchecked cannot write checkpoints; leave out one of the two");
    if (ss_payload_of(x)->options.checkpoint_dir)
        SS_TRY(refuse_early_use(job, x->err));
    SS_EACH (program, x->plan->programs)
        SS_EACH (layout, program->annotation->layouts)
            if (!ss_layout_tiles(layout))
                return ss_fail(x->err, SS_EINTERNAL,
                               "internal error: a layout of rank %u has an overlap or a gap",
                               program->rank);
    return ss_plan_verify(x->plan, x->err);
}

static void make_state(ss_executor *x, ss_parameter_payload *payload)
{
    size_t parameters = payload->model->parameters.count;
    payload->weight_keys = SS_NEW(x->scratch, uint64_t, parameters);
    for (size_t i = 0; i < parameters; i++)
        payload->weight_keys[i] = ss_key_with(ss_hash_string(payload->model->parameters.at[i].name),
                                              payload->job->train.seed);
    payload->weight_is_used = ss_weights_reached(x->scratch, x->plan, NULL);
    payload->cells = SS_NEW(x->scratch, uint64_t *, x->ranks.count);
    payload->classes = SS_NEW(x->scratch, ss_class_payload, x->classes.count);
    SS_EACH (c, x->classes) {
        const ss_program *program = c->plan_class->program;
        payload->classes[c->index] = (ss_class_payload){
            .annotation = program->annotation,
            .training.updates = SS_NEW(x->scratch, uint64_t, parameters),
            .allocs = SS_NEW(x->scratch, const ss_op *, program->buffer_count),
            .placements = SS_NEW(x->scratch, ss_placement *, program->annotation->layouts.count)};
    }
}

ss_status ss_payload_prepare(ss_executor *x)
{
    const ss_plan *plan = x->plan;
    ss_parameter_payload *payload = ss_payload_of(x);
    payload->job = plan->annotation->job;
    payload->model = plan->annotation->model;
    payload->shards = plan->annotation->shards;
    uint64_t bytes = payload_bytes(plan);
    payload->stride = choose_stride(x, bytes);
    SS_TRY(refuse_impossible(x, bytes));

    ss_payload_result *result = x->outcome->payload;
    result->stride = payload->stride;
    result->has_unchecked_gradients = tensor_groups_part_ways(payload->job);
    payload->verifies = payload->options.verifies && may_end(x) && !result->has_unchecked_gradients;
    make_state(x, payload);
    const char *weights = ss_trained_model(payload->job)->weights_path;
    if (payload->options.checkpoint_dir || weights)
        SS_TRY(ss_persist_create(x->scratch, plan, payload->options.checkpoint_dir, x->peers,
                                 &payload->persist, x->err));
    if (!payload->verifies || x->is_hardware)
        return SS_OK;
    payload->reference =
        ss_reference_create(x->scratch, plan, payload->weight_keys, payload->stride, x->peers);
    ss_status status =
        weights ? ss_reference_read_initial(payload->reference, payload->persist, x->err) : SS_OK;
    return ss_peers_agree(x->peers, status, x->err);
}
