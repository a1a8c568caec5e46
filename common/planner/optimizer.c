#include "common/planner/optimizer.h"

#include "common/planner/emit.h"

/* How often foreach Adam's kernels read or write a tensor of the parameters' size, and a fused one.
 */
#define FOREACH_ADAM_PASSES 20
#define FUSED_ADAM_PASSES 7
#define SGD_PASSES 3

void ss_make_optimizer(ss_planner *p)
{
    ss_masters *earlier = p->optimized;
    p->optimized = p->masters;
    if (!earlier)
        return;
    SS_EACH (master, *earlier) {
        ss_drop(p, &master->moments[0]);
        ss_drop(p, &master->moments[1]);
        if (earlier != p->masters)
            ss_drop(p, &master->weights);
    }
}

static void move_to_master(ss_planner *p, const ss_master *master)
{
    p->module = master->module;
    p->parameter = p->job->parallel.api == SS_FSDP1 && p->wrapped ? SS_NONE : master->weight;
    p->device = master->weights == SS_NONE ? SS_HOST : ss_buffer(p, master->weights)->device;
}

void ss_allocate_moments(ss_planner *p, ss_master *master)
{
    ss_dtype dtype = ss_precision_of(p, master->weight).moments;
    if (!dtype)
        return;
    int32_t layout = master->state_layout;
    if (layout == SS_NONE && master->weights != SS_NONE)
        layout = ss_buffer(p, master->weights)->layout;
    if (layout == SS_NONE)
        layout = ss_layout_of_weight(p, master->weight);
    move_to_master(p, master);
    for (int i = 0; i < 2; i++) {
        master->moments[i] = ss_alloc_part(p, SS_USE_OPTIMIZER, dtype, layout);
        ss_emit_elements(p, SS_OP_ZERO, master->moments[i], SS_NONE);
    }
}

/* Run `kind` once on each distinct gradient buffer, which neighbours may share. */
static uint64_t visit_gradients(ss_planner *p, ss_op_kind kind, int32_t total)
{
    uint64_t tensors = 0;
    int32_t last = SS_NONE;
    SS_EACH (master, *p->masters) {
        tensors += master->gradient != SS_NONE;
        if (master->gradient == SS_NONE || master->gradient == last)
            continue;
        last = master->gradient;
        p->module = master->module;
        ss_op *op = kind == SS_OP_CLIP ? ss_emit_elements(p, kind, last, total)
                                       : ss_emit_elements(p, kind, total, last);
        op->device = ss_buffer(p, last)->device;
        op->work.bytes = ss_buffer(p, last)->bytes * (kind == SS_OP_CLIP ? 2 : 1);
        op->work.crosses_to_host = false;
    }
    p->module = SS_NONE;
    return tensors;
}

static void clip(ss_planner *p)
{
    p->device = 0;
    p->module = p->parameter = SS_NONE;
    int32_t total = ss_alloc_plain(p, SS_USE_TEMPORARIES, SS_INT64, 1);
    ss_enlarge(p, total, p->masters->count * sizeof(float));
    ss_last_op(p)->alloc.is_total = true;
    ss_emit_elements(p, SS_OP_ZERO, total, SS_NONE);
    uint64_t tensors = visit_gradients(p, SS_OP_SQUARES, total);
    ss_dtype dtype = SS_FP32;
    SS_EACH (master, *p->masters)
        if (master->gradient != SS_NONE)
            dtype = ss_buffer(p, master->gradient)->dtype;
    if (p->api->reduce_norm && tensors)
        p->api->reduce_norm(p, total, tensors, dtype);
    visit_gradients(p, SS_OP_CLIP, total);
    ss_drop(p, &total);
}

static bool is_foreach_adam(const ss_planner *p)
{
    return p->job->train.optimizer == SS_ADAMW || p->job->train.optimizer == SS_ADAM;
}

/* Unfused Adam makes the square root of the second moment. */
static void keep_temporaries(ss_planner *p, const ss_master *master)
{
    if (!is_foreach_adam(p))
        return;
    ss_live_buffer moment = *ss_buffer(p, master->moments[1]);
    int count = moment.device == SS_HOST || ss_holds(p, SS_TORCH_TWO_ADAM_TEMPORARIES) ? 2 : 1;
    for (int i = 0; i < count; i++)
        ss_keep(p, ss_alloc_plain(p, SS_USE_TEMPORARIES, moment.dtype, moment.numel));
}

static void update(ss_planner *p, const ss_master *master)
{
    ss_op *op = ss_emit_elements(p, SS_OP_UPDATE, master->weights, master->gradient);
    op->buffers[2] = master->moments[0];
    op->buffers[3] = master->moments[1];
    uint64_t passes = is_foreach_adam(p) ? FOREACH_ADAM_PASSES : FUSED_ADAM_PASSES;
    const ss_live_buffer *weights = ss_buffer(p, master->weights);
    op->work.bytes = ss_has_moments(master) ? passes * ss_buffer(p, master->moments[0])->numel *
                                                  ss_dtype_bytes(weights->dtype)
                                            : SGD_PASSES * weights->bytes;
}

static void update_all(ss_planner *p)
{
    SS_EACH (master, *p->optimized) {
        if (master->gradient == SS_NONE)
            continue;
        if (!ss_has_moments(master))
            ss_allocate_moments(p, master);
        else if (ss_buffer(p, master->moments[0])->device != ss_buffer(p, master->weights)->device)
            ss_raise(p, ss_new_fault(SS_FAULT_STATE_ON_HOST, master->module, master->weight));
    }
    /* On a GPU all tensors go through each foreach kernel together; the CPU takes one at a time. */
    size_t kept = p->kept.count;
    SS_EACH (master, *p->optimized) {
        if (master->gradient == SS_NONE)
            continue;
        move_to_master(p, master);
        keep_temporaries(p, master);
        update(p, master);
        if (p->device == SS_HOST)
            ss_drop_kept(p, kept);
    }
    ss_drop_kept(p, kept);
}

static void note_first(uint32_t *first, bool happens, uint32_t action)
{
    if (happens && !*first)
        *first = action;
}

void ss_optimizer_step(ss_planner *p)
{
    p->phase = SS_PHASE_OPTIMIZER;
    p->stream = SS_STREAM_COMPUTE;
    note_first(&p->annotation->stale_step, p->optimized != p->masters, p->action);
    note_first(&p->annotation->unreduced_step, p->gradients_unshared, p->action);
    SS_EACH (master, *p->optimized) {
        if (master->gradient == SS_NONE)
            continue;
        move_to_master(p, master);
        ss_op *check = ss_emit_op(p, SS_OP_CHECK_GRADIENT);
        check->buffers[1] = master->gradient;
        check->buffers[2] = master->weights;
    }
    if (p->job->train.clip_grad_norm)
        clip(p);
    update_all(p);
    p->module = p->parameter = SS_NONE;
    p->device = 0;
    SS_EACH (master, *p->optimized)
        ss_drop(p, &master->gradient);
    p->updates += p->optimized == p->masters;
    if (p->job->parallel.cpu_offload && p->job->parallel.api != SS_DDP)
        ss_host_wait_stream(p, SS_STREAM_COMPUTE); /* it was the host that did the work */
}
