#include "common/payload/payload.h"

#include "common/payload/checks.h"
#include "common/planner/sharding.h"

const ss_placement *ss_placement_of(ss_executor *x, ss_walker *walker, int32_t layout)
{
    if (!walker->placements[layout])
        walker->placements[layout] =
            ss_place(x->scratch, &walker->program->layouts.at[layout], x->stride);
    return walker->placements[layout];
}

static ss_view view_for(ss_actor *actor, const ss_op *alloc)
{
    const ss_placement *placement =
        ss_placement_of(actor->executor, actor->walker, alloc->alloc.layout);
    uint32_t part = ss_plan_part(actor->executor->plan, placement->layout, actor->rank);
    return (ss_view){.placement = placement,
                     .part = alloc->alloc.whole ? SS_WHOLE : part,
                     .element_bytes = ss_dtype_bytes(alloc->dtype)};
}

uint64_t ss_payload_bytes(ss_actor *actor, const ss_op *alloc)
{
    if (alloc->alloc.layout == SS_NONE)
        return alloc->alloc.is_total ? sizeof(uint64_t) : 0;
    ss_view view = view_for(actor, alloc);
    return ss_placed_count(view.placement, view.part) * view.element_bytes;
}

bool ss_view_of(ss_actor *actor, int32_t buffer, ss_view *view_out)
{
    const ss_buffer_state *state = buffer == SS_NONE ? NULL : &actor->buffers[buffer];
    if (!state || !state->alloc || state->alloc->alloc.layout == SS_NONE || !state->data)
        return false;
    *view_out = view_for(actor, state->alloc);
    view_out->data = state->data;
    return true;
}

static void launch_run(void *context, const ss_shared_run *run)
{
    const ss_sweep *sweep = context;
    ss_executor *x = sweep->actor->executor;
    ss_kernel kernel = sweep->kernel;
    kernel.target = sweep->first_role == SS_AS_TARGET ? run->at[0] : NULL;
    kernel.source = sweep->first_role == SS_AS_TARGET ? run->at[1] : run->at[0];
    kernel.moment1 = run->at[2];
    kernel.moment2 = run->at[3];
    kernel.count = run->count;
    kernel.first = run->first * x->stride;
    kernel.stride = x->stride;
    if (!sweep->adapt || sweep->adapt(sweep, run->weight, &kernel))
        SS_ISSUE(x,
                 x->ops->launch(x->backend, sweep->actor->index, sweep->stream, &kernel, x->err));
}

void ss_sweep_views(ss_sweep *sweep, const ss_view *views, int count)
{
    ss_visit_shared_runs(views, count, launch_run, sweep);
}

/* Sweep `count` of the operation's buffers, from the one in the sweep's first role. */
static void sweep_op(ss_sweep *sweep, const ss_op *op, int count)
{
    ss_view views[SS_MAX_VIEWS];
    const int32_t *buffers = &op->buffers[sweep->first_role];
    for (int i = 0; i < count; i++)
        if (!ss_view_of(sweep->actor, buffers[i], &views[i]))
            return;
    ss_dtype *dtypes[] = {&sweep->kernel.target_dtype, &sweep->kernel.source_dtype,
                          &sweep->kernel.other_dtype};
    for (int i = 0; i < count && i + sweep->first_role < SS_COUNT(dtypes); i++)
        *dtypes[i + sweep->first_role] = ss_buffer_dtype(sweep->actor, buffers[i]);
    ss_sweep_views(sweep, views, count);
}

/* A copy of a tied weight starts equal to the original. */
static bool adapt_fill(const ss_sweep *sweep, int32_t weight, ss_kernel *kernel)
{
    const ss_executor *x = sweep->actor->executor;
    kernel->key = x->weight_keys[x->plan->model->parameters.at[weight].same_as];
    return true;
}

void ss_payload_fill(ss_actor *actor, const ss_op *op)
{
    ss_sweep sweep = {
        .actor = actor, .stream = op->stream, .kernel.kind = SS_KERNEL_FILL, .adapt = adapt_fill};
    sweep_op(&sweep, op, 1);
    ss_files_read_initial(actor, op);
}

static bool adapt_gradient(const ss_sweep *sweep, int32_t weight, ss_kernel *kernel)
{
    const ss_actor *actor = sweep->actor;
    const ss_executor *x = actor->executor;
    uint64_t step_key = ss_key_with(x->weight_keys[weight], actor->walker->progress.steps);
    uint32_t data_rank = actor->rank / x->plan->job->parallel.tensor.size;
    kernel->key = ss_target_key(step_key, data_rank, actor->walker->micro_batch);
    return true;
}

static bool adapt_update(const ss_sweep *sweep, int32_t weight, ss_kernel *kernel)
{
    const ss_plan *plan = sweep->actor->executor->plan;
    if (!plan->model->parameters.at[weight].trainable)
        return false;
    kernel->adam = ss_adam_factors(sweep->actor->walker->progress.updates[weight],
                                   plan->job->train.optimizer != SS_ADAM);
    return true;
}

static void zero(ss_actor *actor, const ss_op *op)
{
    ss_executor *x = actor->executor;
    const ss_buffer_state *buffer = &actor->buffers[op->buffers[0]];
    ss_kernel kernel = {
        .kind = SS_KERNEL_ZERO, .target_dtype = SS_UINT8, .target = buffer->data, .stride = 1};
    kernel.count = buffer->data ? ss_payload_bytes(actor, buffer->alloc) : 0;
    if (kernel.count)
        SS_ISSUE(x, x->ops->launch(x->backend, actor->index, op->stream, &kernel, x->err));
}

static ss_kernel copy_kernel(const ss_plan *plan, const ss_op *op)
{
    return (ss_kernel){.kind = SS_KERNEL_COPY,
                       .scale = op->work.average ? 1.0F / (float)ss_data_ranks(plan->job) : 1.0F,
                       .accumulate = op->work.accumulate};
}

void ss_payload_apply(ss_actor *actor, const ss_op *op)
{
    ss_sweep sweep = {.actor = actor, .stream = op->stream};
    bool has_moments = op->buffers[2] != SS_NONE;
    switch (op->kind) {
    case SS_OP_ZERO:
        zero(actor, op);
        break;
    case SS_OP_FILL:
        ss_payload_fill(actor, op);
        break;
    case SS_OP_COPY:
        sweep.kernel = copy_kernel(actor->executor->plan, op);
        sweep_op(&sweep, op, 2);
        break;
    case SS_OP_GRADIENT:
        sweep.kernel.kind = SS_KERNEL_GRADIENT;
        sweep.adapt = adapt_gradient;
        sweep_op(&sweep, op, 2);
        break;
    case SS_OP_SQUARES:
        sweep.kernel =
            (ss_kernel){.kind = SS_KERNEL_SQUARES, .cell = actor->buffers[op->buffers[0]].data};
        sweep.first_role = SS_AS_SOURCE;
        sweep_op(&sweep, op, 1);
        break;
    case SS_OP_CLIP:
        sweep.kernel =
            (ss_kernel){.kind = SS_KERNEL_CLIP, .cell = actor->buffers[op->buffers[1]].data};
        sweep_op(&sweep, op, 1);
        break;
    case SS_OP_UPDATE:
        sweep.kernel.kind = has_moments ? SS_KERNEL_ADAM : SS_KERNEL_SGD;
        sweep.adapt = adapt_update;
        sweep_op(&sweep, op, has_moments ? 4 : 2);
        break;
    default:
        ss_check_gradient(actor, op);
    }
}

/* An optimizer that is new, or whose load has no file to read, has made no update yet. */
void ss_payload_begin_action(const ss_executor *x, ss_walker *walker)
{
    const ss_action *action = &x->plan->job->program.at[walker->action - 1];
    bool starts_afresh = action->kind == SS_ACTION_MAKE_OPTIMIZER ||
                         (action->kind == SS_ACTION_LOAD_OPTIMIZER && !x->run->checkpoint_dir);
    if (starts_afresh && ss_ranks_contain(&action->ranks, walker->program->rank))
        memset(walker->progress.updates, 0, x->plan->model->parameters.count * sizeof(uint64_t));
}

void ss_payload_count_update(ss_executor *x, ss_walker *walker, const ss_op *op)
{
    const ss_layout *layout =
        &walker->program->layouts.at[walker->allocs[op->buffers[0]]->alloc.layout];
    SS_EACH (entry, layout->entries)
        walker->progress.updates[entry->weight] +=
            x->plan->model->parameters.at[entry->weight].trainable;
}
