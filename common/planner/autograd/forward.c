/* The forward half of the tape, recomputation included. */
#include "common/base/indices.h"
#include "common/base/size.h"
#include "common/base/text.h"
#include "common/planner/autograd/tags.h"
#include "common/planner/emit.h"

static bool is_lookup(const ss_step *step)
{
    return step->kind == SS_STEP_OP && ss_starts_with(step->name, "aten.embedding");
}

/* The table whose lookups transformers makes need a gradient: the first that the model uses. */
static int32_t find_hooked_table(const ss_planner *p)
{
    if (!p->job->train.checkpointing || !ss_holds(p, SS_HF_CHECKPOINTING_NEEDS_INPUT_GRADIENTS))
        return SS_NONE;
    SS_EACH (step, p->model->graph.steps)
        if (is_lookup(step))
            return ss_parameter(p, step->weights[0])->same_as;
    return SS_NONE;
}

ss_tape *ss_tape_create(ss_planner *p)
{
    const ss_model *model = p->model;
    ss_tape *tape = SS_NEW(p->scratch, ss_tape, 1);
    tape->values = SS_NEW(p->scratch, ss_value_state, model->graph.values.count);
    /* A route adds at most a step for each input of the steps that it keeps or replaces. */
    tape->note_of = SS_NEW(p->scratch, int32_t, model->graph.steps.count * SS_STEP_INPUTS);
    tape->uses_left = SS_NEW(p->scratch, uint32_t, model->parameters.count);
    tape->weight_gradients = ss_no_indices(p->scratch, model->parameters.count);
    tape->hooked_table = find_hooked_table(p);
    return tape;
}

bool ss_needs_gradient(const ss_planner *p, int32_t value)
{
    return p->tape->values[value].needs_gradient;
}

bool ss_is_taping(const ss_planner *p)
{
    return p->grad_enabled && !p->tape->recomputing;
}

static ss_note *add_note(ss_planner *p, ss_note_kind kind, int32_t step)
{
    ss_tape *tape = p->tape;
    SS_PUSH(p->scratch, tape->notes, (ss_note){.kind = kind, .step = step, .block = tape->block});
    ss_note *note = &tape->notes.at[tape->notes.count - 1];
    ss_clear_indices(note->saved, SS_STEP_SAVED);
    return note;
}

void ss_hook_here(ss_planner *p, ss_hook *hook, int32_t unit)
{
    if (!ss_is_taping(p))
        return;
    ss_note *note = add_note(p, SS_NOTE_MARK, SS_NONE);
    note->hook = hook;
    note->unit = unit;
}

void ss_hook_value(ss_planner *p, int32_t value, ss_hook *hook, int32_t unit)
{
    if (!ss_is_taping(p))
        return;
    ss_tape *tape = p->tape;
    ss_value_state *state = &tape->values[value];
    int32_t index = (int32_t)tape->hooks.count;
    SS_PUSH(p->scratch, tape->hooks, (ss_value_hook){.hook = hook, .unit = unit, .next = SS_NONE});
    if (state->first_hook == SS_NONE)
        state->first_hook = index;
    else
        tape->hooks.at[state->last_hook].next = index;
    state->last_hook = index;
}

/* FSDP1's layers see views of a flat parameter, so a frozen one needs a gradient with the rest. */
static bool weight_needs_gradient(const ss_planner *p, int32_t parameter)
{
    if (p->job->parallel.api == SS_FSDP1)
        return p->units->list.at[p->units->owner_of[parameter]].trains &&
               !p->units->left_out[parameter];
    return ss_parameter(p, parameter)->trainable;
}

static uint8_t operands_in_need(const ss_planner *p, const ss_step *step)
{
    ss_dtype dtype = p->model->graph.values.at[step->output].dtype;
    if (!p->grad_enabled || !ss_dtype_is_real(dtype))
        return 0;
    unsigned needs = 0;
    for (int i = 0; i < step->input_count; i++)
        needs |= ss_needs_gradient(p, step->inputs[i]) ? SS_INPUT_BIT(i) : 0;
    for (int i = 0; i < step->weight_count; i++)
        needs |= weight_needs_gradient(p, step->weights[i]) ? SS_WEIGHT_BIT(i) : 0;
    return (uint8_t)needs;
}

int32_t ss_use_weight(ss_planner *p, const ss_step *step, int32_t parameter)
{
    ss_fault fault = ss_new_fault(SS_FAULT_NONE, step->module, parameter);
    int32_t buffer = p->api->find_weight(p, parameter, &fault.kind);
    if (fault.kind) {
        fault.unit_module = p->units->list.at[p->units->owner_of[parameter]].module;
        fault.text = step->name;
        ss_raise(p, fault);
    }
    return buffer;
}

static void run_kernel(ss_planner *p, const ss_step *step)
{
    ss_value_state *values = p->tape->values;
    int32_t a = step->input_count ? values[step->inputs[0]].buffer : SS_NONE;
    int32_t b = step->input_count > 1 ? values[step->inputs[1]].buffer : SS_NONE;
    for (int i = 0; i < step->weight_count; i++) {
        int32_t weights = ss_use_weight(p, step, step->weights[i]);
        b = i == 0 ? weights : b;
    }
    bool reuses = step->in_place && a != SS_NONE;
    int32_t output = reuses ? ss_share(p, a) : ss_alloc_value(p, SS_USE_ACTIVATIONS, step->output);
    values[step->output].buffer = output;
    if (step->extra != SS_NONE)
        values[step->extra].buffer = ss_alloc_value(p, SS_USE_ACTIVATIONS, step->extra);
    int32_t scratch = SS_NONE;
    if (step->forward_scratch)
        scratch = ss_alloc_plain(p, SS_USE_ACTIVATIONS, SS_UINT8, step->forward_scratch);
    ss_kernel_cost cost = {.product = step->work == SS_WORK_GEMM ? &step->product : NULL,
                           .work = step->work,
                           .flops = step->flops,
                           .bytes = ss_step_bytes(p, step)};
    ss_emit_compute(p, &cost, output, a, b);
    ss_drop(p, &scratch);
}

/* Hold what the operator saves for backward, as far as it exists yet. True if that is all of it. */
static bool save_operands(ss_planner *p, const ss_step *step, ss_note *note)
{
    bool complete = true;
    for (int i = 0; i < step->saved_count; i++) {
        if (!(step->saved[i].needed_by & note->needs) || note->saved[i] != SS_NONE)
            continue;
        note->saved[i] = ss_share(p, p->tape->values[step->saved[i].value].buffer);
        complete &= note->saved[i] != SS_NONE;
    }
    return complete;
}

/* Selective checkpointing keeps a result at first, and hands it back in the recomputation. */
static void keep_results(ss_planner *p, const ss_step *step, bool hand_back)
{
    int32_t results[] = {step->output, step->extra};
    for (size_t i = 0; i < SS_COUNT(results) && results[i] != SS_NONE; i++) {
        ss_value_state *value = &p->tape->values[results[i]];
        if (hand_back)
            value->buffer = value->kept;
        value->kept = hand_back ? SS_NONE : ss_share(p, value->buffer);
    }
}

/* Whether a lookup's result or a constant needs a gradient that no unit or bucket will get. */
static bool starts_graph(const ss_planner *p, const ss_step *step)
{
    if (!p->grad_enabled || !is_lookup(step))
        return p->grad_enabled && p->training && step->is_leaf;
    const ss_tensor *table = ss_parameter(p, step->weights[0]);
    return table->same_as == p->tape->hooked_table ||
           (table->trainable && p->units->left_out[step->weights[0]]);
}

static void run_operator(ss_planner *p, int32_t index)
{
    ss_tape *tape = p->tape;
    const ss_step *step = &tape->route->steps[index];
    run_kernel(p, step);
    uint8_t needs = operands_in_need(p, step);
    bool taped = needs || starts_graph(p, step);
    tape->values[step->output].needs_gradient = taped;
    tape->note_of[index] = taped ? (int32_t)tape->notes.count : SS_NONE;
    if (!taped)
        return;
    ss_note *note = add_note(p, SS_NOTE_OPERATOR, index);
    note->needs = needs;
    if (tape->block == SS_NONE)
        save_operands(p, step, note);
    else if (step->kept_by_selective && p->job->train.checkpointing == SS_RECOMPUTE_SELECTIVE)
        keep_results(p, step, false);
}

/* PyTorch stops a recomputation as the last tensor is saved, so the last kernel often never runs.
 */
static void rerun_operator(ss_planner *p, int32_t index, bool is_last)
{
    ss_tape *tape = p->tape;
    const ss_step *step = &tape->route->steps[index];
    ss_note *note = tape->note_of[index] == SS_NONE ? NULL : &tape->notes.at[tape->note_of[index]];
    if (note && is_last && save_operands(p, step, note))
        return;
    if (tape->values[step->output].kept != SS_NONE)
        keep_results(p, step, true);
    else
        run_kernel(p, step);
    if (note)
        save_operands(p, step, note);
}

static void enter_module(ss_planner *p, int32_t index)
{
    ss_tape *tape = p->tape;
    const ss_step *step = &tape->route->steps[index];
    int32_t unit = p->units->of_module[step->module];
    SS_PUSH(p->scratch, tape->entries, index);
    if (unit != SS_NONE && p->api->enter)
        p->api->enter(p, unit, step);
    if (p->job->train.checkpointing && p->model->modules.at[step->module].is_block && p->training &&
        ss_is_taping(p) && tape->block == SS_NONE) {
        ss_note *note = add_note(p, SS_NOTE_BLOCK, index);
        for (int i = 0; i < step->input_count; i++)
            note->saved[i] = ss_share(p, tape->values[step->inputs[i]].buffer);
        tape->block = (int32_t)tape->notes.count - 1;
    }
}

static void leave_module(ss_planner *p, const ss_step *step)
{
    ss_tape *tape = p->tape;
    int32_t entry = tape->entries.at[--tape->entries.count];
    int32_t unit = p->units->of_module[step->module];
    if (tape->block != SS_NONE && tape->notes.at[tape->block].step == entry) {
        /* Only the nodes of a block keep its inputs alive. */
        for (int i = 0; i < SS_STEP_SAVED && (size_t)tape->block + 1 == tape->notes.count; i++)
            ss_drop(p, &tape->notes.at[tape->block].saved[i]);
        tape->block = SS_NONE;
    }
    if (unit != SS_NONE && p->api->leave)
        p->api->leave(p, unit, &tape->route->steps[entry], step);
}

/* Let go of the values that a step names and that no step from `until` on does. */
static void drop_values(ss_planner *p, const ss_step *step, int32_t until)
{
    int32_t named[SS_STEP_INPUTS + 2];
    int count = 0;
    for (; count < step->input_count; count++)
        named[count] = step->inputs[count];
    if (step->kind == SS_STEP_OP)
        named[count++] = step->output;
    if (step->kind == SS_STEP_OP && step->extra != SS_NONE)
        named[count++] = step->extra;
    for (int i = 0; i < count; i++)
        if (p->tape->route->last_use[named[i]] < until)
            ss_drop(p, &p->tape->values[named[i]].buffer);
}

static void run_steps(ss_planner *p, int32_t first, int32_t last)
{
    for (int32_t index = first; index <= last && !p->stopped; index++) {
        const ss_step *step = &p->tape->route->steps[index];
        ss_move_to_step(p, step);
        ss_tag_step(p, step);
        if (step->kind == SS_STEP_ENTER)
            enter_module(p, index);
        else if (step->kind == SS_STEP_EXIT)
            leave_module(p, step);
        else if (step->kind == SS_STEP_OP && p->tape->recomputing)
            rerun_operator(p, index, index == last);
        else if (step->kind == SS_STEP_OP)
            run_operator(p, index);
        if (index < p->tape->route->count - 1) /* the script holds the result */
            drop_values(p, step, index + 1);
    }
}

void ss_forward(ss_planner *p, const ss_route *route, bool whole)
{
    ss_tape *tape = p->tape;
    tape->route = route;
    tape->notes.count = tape->hooks.count = tape->entries.count = 0;
    tape->block = SS_NONE;
    for (size_t i = 0; i < p->model->graph.values.count; i++)
        tape->values[i] = (ss_value_state){
            .buffer = SS_NONE, .kept = SS_NONE, .gradient = SS_NONE, .first_hook = SS_NONE};
    p->phase = SS_PHASE_FORWARD;
    ss_move_to_step(p, &route->steps[0]);
    ss_host_wait_stream(p, SS_STREAM_COMPUTE); /* copying the batch from the host does this */
    p->api->begin_forward(p, whole);
    run_steps(p, 0, route->count - 1);
    if (p->api->end_forward)
        p->api->end_forward(p);
}

bool ss_note_saves(const ss_planner *p, const ss_note *note)
{
    const ss_step *step = &p->tape->route->steps[note->step];
    for (int i = 0; i < step->saved_count; i++)
        if (step->saved[i].needed_by & note->needs)
            return true;
    /* An input's gradient needs the weight, and that is saved like any tensor. */
    return step->weight_count && (note->needs & (SS_WEIGHT_BIT(0) - 1)) && !step->shares_gradient;
}

void ss_recompute_block(ss_planner *p, int32_t block_note)
{
    ss_tape *tape = p->tape;
    const ss_note *block = &tape->notes.at[block_note];
    const ss_step *entry = &tape->route->steps[block->step];
    int32_t last = block->step;
    for (const ss_note *note = block + 1;
         note < tape->notes.at + tape->notes.count && note->block == block_note; note++)
        if (note->kind == SS_NOTE_OPERATOR && ss_note_saves(p, note))
            last = note->step;

    for (int i = 0; i < entry->input_count; i++)
        if (tape->values[entry->inputs[i]].buffer == SS_NONE)
            tape->values[entry->inputs[i]].buffer = ss_share(p, block->saved[i]);
    tape->recomputing = true;
    run_steps(p, block->step + 1, last);
    tape->recomputing = false;
    tape->entries.count = 0;
    for (int32_t index = block->step; index <= last; index++)
        drop_values(p, &tape->route->steps[index], INT32_MAX);
    tape->notes.at[block_note].recomputed = true;
}

void ss_discard_tape(ss_planner *p)
{
    ss_tape *tape = p->tape;
    SS_EACH (note, tape->notes)
        for (int i = 0; i < SS_STEP_SAVED; i++)
            ss_drop(p, &note->saved[i]);
    tape->notes.count = 0;
    for (size_t i = 0; i < p->model->graph.values.count; i++) {
        ss_drop(p, &tape->values[i].buffer);
        ss_drop(p, &tape->values[i].kept);
        ss_drop(p, &tape->values[i].gradient);
    }
}
