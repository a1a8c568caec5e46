#include "common/planner/script.h"

#include "common/planner/autograd/tape.h"
#include "common/planner/emit.h"
#include "common/planner/optim_params.h"
#include "common/planner/optimizer.h"
#include "common/planner/state_dict.h"

typedef struct task {
    const ss_action *action;
    const ss_route *route;
    int32_t module;
} task;

static void reset_origin(ss_planner *p, ss_phase phase)
{
    p->phase = phase;
    p->module = p->parameter = SS_NONE;
    p->stream = SS_STREAM_COMPUTE;
    p->device = 0;
}

static void wrap(ss_planner *p)
{
    /* PyTorch runs other bf16 work on older GPUs, slowly. */
    if (p->job->train.autocast == SS_BF16 && !p->job->cluster.gpu->has_bf16 &&
        ss_holds(p, SS_TORCH_AUTOCAST_NEEDS_NATIVE_BF16))
        ss_raise(p, ss_new_fault(SS_FAULT_NO_BF16, 0, SS_NONE));
    p->api->wrap(p);
    p->wrapped = true;
    reset_origin(p, SS_PHASE_INIT);
    if (p->stopped)
        return;
    SS_EACH (master, *p->masters)
        SS_PUSH(p->arena, p->annotation->weights, master->weights);
    p->annotation->wrapped_at = (uint32_t)p->program->ops.count;
    ss_finish_early_load(p);
    if (!ss_job_has_action(p->job, SS_ACTION_MAKE_OPTIMIZER))
        ss_make_optimizer(p);
}

static void micro_batch(ss_planner *p, const void *context)
{
    ss_forward(p, ((const task *)context)->route, true);
    ss_backward(p);
    ss_discard_tape(p);
    reset_origin(p, SS_PHASE_BACKWARD);
    ss_emit_op(p, SS_OP_END_MICRO_BATCH);
}

static void step(ss_planner *p, const task *work)
{
    p->training = p->grad_enabled = true;
    ss_emit_op(p, SS_OP_BEGIN_STEP);
    p->sync_gradients = !p->job->train.no_sync;
    ss_repeat(p, work->action->accumulate - 1, micro_batch, work);
    p->sync_gradients = true;
    micro_batch(p, work);
    if (!p->stopped)
        ss_optimizer_step(p);
    ss_emit_op(p, SS_OP_END_STEP);
}

/* Gather or release the units outside a module that own weights inside it. */
static void summon_owners(ss_planner *p, int32_t module, ss_hook *hook)
{
    for (int32_t unit = 0; hook && unit < (int32_t)p->units->list.count; unit++) {
        const ss_unit *owner = &p->units->list.at[unit];
        bool needed = false;
        SS_EACH (name, owner->names)
            needed |= ss_module_contains(p->model, module, ss_parameter(p, *name)->module);
        if (needed && !ss_module_contains(p->model, module, owner->module))
            hook(p, unit);
    }
}

static void forward_only(ss_planner *p, const task *work)
{
    const ss_action *action = work->action;
    bool is_call = action->kind == SS_ACTION_CALL;
    bool summons = is_call && action->via == SS_VIA_SUMMON;
    p->training = is_call;
    p->grad_enabled = is_call && action->grad;
    p->phase = SS_PHASE_FORWARD;
    if (summons)
        summon_owners(p, work->module, p->api->summon);
    ss_forward(p, work->route, !is_call || action->via == SS_VIA_ROOT || work->module == 0);
    ss_discard_tape(p);
    if (summons)
        summon_owners(p, work->module, p->api->dismiss);
}

static void build_or_place(ss_planner *p, ss_action_kind kind)
{
    p->phase = SS_PHASE_INIT;
    if (kind == SS_ACTION_BUILD_MODEL)
        ss_build_model(p);
    else if (kind == SS_ACTION_MOVE_MODEL)
        ss_move_model(p);
    else if (kind == SS_ACTION_MAKE_OPTIMIZER)
        ss_make_optimizer(p);
    else
        wrap(p);
}

static void play_once(ss_planner *p, const void *context)
{
    const task *work = context;
    const ss_action *action = work->action;
    reset_origin(p, SS_PHASE_SCRIPT);
    switch (action->kind) {
    case SS_ACTION_STEP:
        step(p, work);
        break;
    case SS_ACTION_EVAL:
    case SS_ACTION_CALL:
        forward_only(p, work);
        break;
    case SS_ACTION_BARRIER:
        ss_call_blocking(p, SS_BARRIER, SS_GROUP_WORLD);
        break;
    case SS_ACTION_ALL_REDUCE:
        ss_call_small(p, SS_ALL_REDUCE, SS_GROUP_WORLD, SS_FP32, action->numel);
        break;
    case SS_ACTION_WAIT:
        ss_emit_op(p, SS_OP_SLEEP)->seconds = action->seconds;
        break;
    case SS_ACTION_EMPTY_CACHE:
        ss_emit_op(p, SS_OP_EMPTY_CACHE);
        break;
    case SS_ACTION_SAVE_MODEL:
    case SS_ACTION_SAVE_OPTIMIZER:
    case SS_ACTION_LOAD_MODEL:
    case SS_ACTION_LOAD_OPTIMIZER:
        ss_transfer_state(p, action);
        break;
    case SS_ACTION_WRAP:
    case SS_ACTION_BUILD_MODEL:
    case SS_ACTION_MOVE_MODEL:
    case SS_ACTION_MAKE_OPTIMIZER:
        build_or_place(p, action->kind);
        break;
    }
    ss_drop_kept(p, 0);
}

void ss_play_script(ss_planner *p, const ss_action_routes *routes)
{
    reset_origin(p, SS_PHASE_INIT);
    p->sync_gradients = true;
    p->tape = ss_tape_create(p);
    ss_build_model(p);
    if (!ss_job_has_action(p->job, SS_ACTION_WRAP))
        wrap(p);
    for (size_t i = 0; i < p->job->program.count && !p->stopped; i++) {
        const ss_action *action = &p->job->program.at[i];
        p->action = (uint32_t)i + 1;
        if (!ss_ranks_contain(&action->ranks, p->rank))
            continue;
        reset_origin(p, SS_PHASE_SCRIPT);
        bool skips = routes[i].skipping && ss_ranks_contain(&action->skip.ranks, p->rank);
        task work = {action, skips ? routes[i].skipping : routes[i].usual, routes[i].module};
        ss_repeat(p, action->repeat, play_once, &work);
    }
}
