/* The backward half of the tape. */
#include "common/base/indices.h"
#include "common/planner/autograd/tape.h"
#include "common/planner/emit.h"

/* A fused attention's backward does five products for the forward's two. */
#define ATTENTION_BACKWARD_FLOPS 2.5

/* The gradient of a view of part of a value. */
typedef struct slice {
    int32_t value, gradient;
} slice;
typedef SS_VEC(slice) slices;

/* One operator's backward, while it runs. */
typedef struct node {
    const ss_step *step;
    ss_note *note;
    int32_t incoming; /* the output's gradient */
    int32_t inputs[SS_STEP_INPUTS];
    int32_t weights[SS_STEP_WEIGHTS];
} node;

static void count_weight_uses(ss_planner *p)
{
    ss_tape *tape = p->tape;
    SS_EACH (note, tape->notes) {
        if (note->kind != SS_NOTE_OPERATOR)
            continue;
        const ss_step *step = &tape->route->steps[note->step];
        for (int i = 0; i < step->weight_count && tape->route->feeds_result[step->output]; i++)
            if (note->needs & SS_WEIGHT_BIT(i))
                tape->uses_left[p->units->weight_of[step->weights[i]]]++;
    }
}

static int32_t saved_buffer(const node *n, int32_t value)
{
    for (int i = 0; i < n->step->saved_count; i++)
        if (n->step->saved[i].value == value)
            return n->note->saved[i];
    return SS_NONE;
}

static int32_t input_gradient(ss_planner *p, const node *n, int i)
{
    const ss_step *step = n->step;
    if (step->shares_gradient & SS_INPUT_BIT(i))
        return ss_share(p, n->incoming);
    if (step->slices[i])
        return ss_alloc_plain(p, SS_USE_TEMPORARIES,
                              p->model->graph.values.at[step->inputs[i]].dtype, step->slices[i]);
    return ss_alloc_value(p, SS_USE_TEMPORARIES, step->inputs[i]);
}

static void allocate_gradients(ss_planner *p, node *n)
{
    const ss_step *step = n->step;
    for (int i = 0; i < step->input_count; i++)
        if (n->note->needs & SS_INPUT_BIT(i))
            n->inputs[i] = input_gradient(p, n, i);
    for (int i = 0; i < step->weight_count; i++) {
        if (!(n->note->needs & SS_WEIGHT_BIT(i)))
            continue;
        int32_t weight = p->units->weight_of[step->weights[i]];
        p->parameter = weight;
        n->weights[i] = ss_alloc_whole(p, SS_USE_GRADIENTS, ss_precision_of(p, weight).compute,
                                       ss_layout_of_weight(p, weight));
        p->parameter = SS_NONE;
    }
}

static void run_products(ss_planner *p, const node *n)
{
    const ss_step *step = n->step;
    const ss_product *forward = &step->product;
    ss_kernel_cost cost = {
        .work = step->work, .flops = step->flops, .bytes = ss_step_bytes(p, step)};
    if (n->inputs[0] != SS_NONE) {
        int32_t matrix = step->weight_count ? ss_use_weight(p, step, step->weights[0])
                                            : saved_buffer(n, step->inputs[1]);
        cost.product = &(ss_product){forward->m, forward->k, forward->n, forward->batch};
        cost.form = SS_FORM_INPUT_GRADIENT;
        ss_emit_compute(p, &cost, n->inputs[0], n->incoming, matrix);
    }
    int32_t of_matrix = step->weight_count ? n->weights[0] : n->inputs[1];
    if (of_matrix != SS_NONE) {
        cost.product = &(ss_product){forward->n, forward->k, forward->m, forward->batch};
        cost.form = SS_FORM_WEIGHT_GRADIENT;
        ss_emit_compute(p, &cost, of_matrix, n->incoming, saved_buffer(n, step->inputs[0]));
    }
}

/* One kernel reads the incoming gradient and what was saved, and writes every new gradient. */
static void run_single_kernel(ss_planner *p, const node *n)
{
    ss_kernel_cost cost = {.work = n->step->work,
                           .flops = n->step->flops * ATTENTION_BACKWARD_FLOPS,
                           .bytes = ss_buffer(p, n->incoming)->bytes + n->step->backward_scratch};
    int32_t output = SS_NONE;
    for (int i = SS_STEP_INPUTS + SS_STEP_WEIGHTS; i-- > 0;) {
        int32_t gradient = i < SS_STEP_INPUTS ? n->inputs[i] : n->weights[i - SS_STEP_INPUTS];
        if (gradient != SS_NONE && gradient != n->incoming) {
            output = gradient;
            cost.bytes += ss_buffer(p, gradient)->bytes;
        }
    }
    for (int i = 0; i < n->step->saved_count; i++)
        if (n->note->saved[i] != SS_NONE)
            cost.bytes += ss_buffer(p, n->note->saved[i])->bytes;
    if (output != SS_NONE)
        ss_emit_compute(p, &cost, output, n->incoming, SS_NONE);
}

/* Autograd adds in place only to a tensor that is no view and has no other holder, and what a
 * product hands back is a view. So a sum is a new tensor. Takes over `addend`. */
static void add_gradient(ss_planner *p, int32_t *total, int32_t addend)
{
    if (*total == SS_NONE) {
        *total = addend;
        return;
    }
    ss_live_buffer old = *ss_buffer(p, *total);
    int32_t sum = old.layout == SS_NONE
                      ? ss_alloc_plain(p, SS_USE_TEMPORARIES, old.dtype, old.numel)
                      : ss_alloc_whole(p, SS_USE_GRADIENTS, old.dtype, old.layout);
    ss_emit_compute(p, &(ss_kernel_cost){.bytes = 3 * old.bytes}, sum, *total, addend);
    ss_drop(p, total);
    ss_drop(p, &addend);
    *total = sum;
}

/* The gradients of a value's slices wait, and are concatenated when its own is needed. */
static void join_slices(ss_planner *p, slices *waiting, int32_t value)
{
    int32_t whole = SS_NONE;
    size_t kept = 0;
    SS_EACH (part, *waiting) {
        if (part->value != value) {
            waiting->at[kept++] = *part;
            continue;
        }
        if (whole == SS_NONE)
            whole = ss_alloc_value(p, SS_USE_TEMPORARIES, value);
        ss_kernel_cost cost = {.bytes = 2 * ss_buffer(p, part->gradient)->bytes};
        ss_emit_compute(p, &cost, whole, part->gradient, SS_NONE);
        ss_drop(p, &part->gradient);
    }
    waiting->count = kept;
    if (whole != SS_NONE)
        add_gradient(p, &p->tape->values[value].gradient, whole);
}

/* After a weight's last use its gradient gets its payload, and goes to the API. */
static void deliver_weight_gradient(ss_planner *p, const ss_step *step, int32_t name,
                                    int32_t gradient)
{
    ss_tape *tape = p->tape;
    int32_t weight = p->units->weight_of[name];
    add_gradient(p, &tape->weight_gradients[weight], gradient);
    if (--tape->uses_left[weight])
        return;
    gradient = tape->weight_gradients[weight];
    tape->weight_gradients[weight] = SS_NONE;
    int32_t weights = ss_use_weight(p, step, name);
    p->parameter = weight;
    if (ss_parameter(p, weight)->trainable) /* the layer's own kernel has paid for it */
        ss_emit_elements(p, SS_OP_GRADIENT, gradient, weights)->work.bytes = 0;
    p->parameter = SS_NONE;
    p->api->take_gradient(p, weight, gradient);
}

static void drop_saved(ss_planner *p, ss_note *note)
{
    for (int i = 0; i < SS_STEP_SAVED; i++)
        ss_drop(p, &note->saved[i]);
}

static void run_node(ss_planner *p, ss_note *note, slices *waiting)
{
    ss_tape *tape = p->tape;
    const ss_step *step = &tape->route->steps[note->step];
    ss_value_state *output = &tape->values[step->output];
    join_slices(p, waiting, step->output);
    if (output->gradient == SS_NONE)
        return;
    for (int32_t hook = output->first_hook; hook != SS_NONE; hook = tape->hooks.at[hook].next)
        tape->hooks.at[hook].hook(p, tape->hooks.at[hook].unit);
    if (note->block != SS_NONE && !tape->notes.at[note->block].recomputed && ss_note_saves(p, note))
        ss_recompute_block(p, note->block);

    node n = {.step = step, .note = note, .incoming = output->gradient};
    ss_clear_indices(n.inputs, SS_STEP_INPUTS);
    ss_clear_indices(n.weights, SS_STEP_WEIGHTS);
    ss_move_to_step(p, step);
    allocate_gradients(p, &n);
    int32_t scratch = SS_NONE;
    if (step->backward_scratch)
        scratch = ss_alloc_plain(p, SS_USE_TEMPORARIES, SS_UINT8, step->backward_scratch);
    if (step->work == SS_WORK_GEMM)
        run_products(p, &n);
    else
        run_single_kernel(p, &n);
    ss_drop(p, &scratch);
    ss_drop(p, &output->gradient);
    drop_saved(p, note);

    for (int i = 0; i < step->input_count; i++) {
        if (n.inputs[i] != SS_NONE && step->slices[i])
            SS_PUSH(p->scratch, *waiting, (slice){step->inputs[i], n.inputs[i]});
        else if (n.inputs[i] != SS_NONE)
            add_gradient(p, &tape->values[step->inputs[i]].gradient, n.inputs[i]);
    }
    for (int turn = 0; turn < step->weight_count; turn++) {
        int i = step->last_weight_first ? step->weight_count - 1 - turn : turn;
        if (n.weights[i] != SS_NONE)
            deliver_weight_gradient(p, step, step->weights[i], n.weights[i]);
    }
}

void ss_backward(ss_planner *p)
{
    ss_tape *tape = p->tape;
    const ss_step *last = &tape->route->steps[tape->route->count - 1];
    p->phase = SS_PHASE_BACKWARD;
    if (!last->input_count || !ss_needs_gradient(p, last->inputs[0]))
        ss_raise(p, ss_new_fault(SS_FAULT_NOTHING_TRAINS, 0, SS_NONE));
    if (p->stopped)
        return;

    slices waiting = {0};
    count_weight_uses(p);
    tape->values[last->inputs[0]].gradient = ss_alloc_value(p, SS_USE_TEMPORARIES, last->inputs[0]);
    for (size_t index = tape->notes.count; index-- > 0 && !p->stopped;) {
        ss_note *note = &tape->notes.at[index];
        if (note->kind == SS_NOTE_MARK)
            note->hook(p, note->unit);
        else if (note->kind == SS_NOTE_BLOCK)
            drop_saved(p, note);
        else
            run_node(p, note, &waiting);
    }
    ss_move_to_step(p, last);
    p->api->end_backward(p);
}
