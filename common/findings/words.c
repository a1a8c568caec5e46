#include "common/findings/words.h"

#include <ctype.h>
#include <string.h>

#define NAMES_SHOWN 3
#define USES_SHOWN 4

const char *ss_module_label(const ss_model *model, int32_t module)
{
    return module > 0 ? model->modules.at[module].name : "the root";
}

const char *ss_unit_label(ss_arena *arena, const ss_model *model, int32_t module)
{
    return module > 0 ? ss_format(arena, "unit %s", model->modules.at[module].name)
                      : "the root unit";
}

const char *ss_action_label(ss_arena *arena, const ss_job *job, uint32_t action)
{
    return ss_format(arena, "action %u (%s)", action,
                     action ? ss_action_name(job->program.at[action - 1].kind) : "set-up");
}

/* The weights in the buffer that a collective fills, or NULL if it holds none. */
static const char *carried_weights(ss_arena *arena, const ss_plan *plan, const ss_program *program,
                                   const ss_op *call)
{
    const ss_op *op = call;
    while (op > program->ops.at && !(op->kind == SS_OP_ALLOC && op->buffers[0] == call->buffers[0]))
        op--;
    if (op->kind != SS_OP_ALLOC || op->buffers[0] != call->buffers[0] ||
        op->alloc.layout == SS_NONE)
        return NULL;
    ss_strings names = {0};
    SS_EACH (entry, program->layouts.at[op->alloc.layout].entries)
        SS_PUSH(arena, names, plan->model->parameters.at[entry->weight].name);
    return ss_enumerate(arena, &names, NAMES_SHOWN);
}

const char *ss_call_purpose(ss_arena *arena, const ss_plan *plan, const ss_program *program,
                            const ss_op *op)
{
    const char *unit = ss_module_label(plan->model, op->module);
    const char *weights = carried_weights(arena, plan, program, op);
    const char *subject =
        op->parameter == SS_NONE ? unit : plan->model->parameters.at[op->parameter].name;
    switch ((ss_phase)op->phase) {
    case SS_PHASE_INIT:
        return ss_format(arena, "the first values of %s", weights ? weights : subject);
    case SS_PHASE_FORWARD:
        return ss_format(arena, "the forward of %s", unit);
    case SS_PHASE_BACKWARD:
        if (op->call.type == SS_ALL_GATHER)
            return ss_format(arena, "the backward of %s", unit);
        return ss_format(arena, "the gradients of %s",
                         plan->job->parallel.api == SS_DDP && weights ? weights : unit);
    case SS_PHASE_OPTIMIZER:
        return "the gradient norm";
    case SS_PHASE_SAVE:
        return op->module == SS_NONE ? "the save" : ss_format(arena, "the save of %s", subject);
    case SS_PHASE_LOAD:
        return op->module == SS_NONE ? "the load" : ss_format(arena, "the load of %s", subject);
    default:
        return "the script's own call";
    }
}

static const char *use_in_words(ss_use use)
{
    static const char *const words[SS_USE_COUNT] = {[SS_USE_PARAMETERS] = "parameters",
                                                    [SS_USE_GRADIENTS] = "gradients",
                                                    [SS_USE_OPTIMIZER] = "optimizer state",
                                                    [SS_USE_ACTIVATIONS] = "activations",
                                                    [SS_USE_COMMUNICATION] =
                                                        "communication buffers",
                                                    [SS_USE_TEMPORARIES] = "temporaries",
                                                    [SS_USE_CHECKPOINT] = "checkpoint copies"};
    return words[use];
}

const char *ss_allocation_label(ss_arena *arena, const ss_model *model, const ss_op *op)
{
    ss_use use = op->alloc.use;
    if (op->parameter == SS_NONE)
        return ss_format(arena, "%s of %s", use_in_words(use), ss_module_label(model, op->module));
    const char *name = model->parameters.at[op->parameter].name;
    if (use == SS_USE_PARAMETERS || use == SS_USE_CHECKPOINT)
        return name;
    return ss_format(arena, "%s of %s", use_in_words(use), name);
}

const char *ss_enumerate(ss_arena *arena, const ss_strings *items, size_t most)
{
    size_t shown = items->count <= most ? items->count : most - 1;
    ss_text text = {.arena = arena};
    for (size_t i = 0; i < shown; i++) {
        if (i)
            ss_text_put(&text, i + 1 == items->count ? " and " : ", ");
        ss_text_put(&text, items->at[i]);
    }
    if (shown < items->count)
        ss_text_printf(&text, " and %zu more", items->count - shown);
    return ss_text_string(&text);
}

const char *ss_describe_uses(ss_arena *arena, const uint64_t *by_use)
{
    uint64_t left[SS_USE_COUNT];
    memcpy(left, by_use, sizeof left);
    ss_strings parts = {0};
    uint64_t negligible = 0;
    while (parts.count < USES_SHOWN) {
        ss_use largest = 0;
        for (ss_use use = 0; use < SS_USE_COUNT; use++)
            largest = left[use] > left[largest] ? use : largest;
        if (left[largest] <= negligible)
            break;
        negligible = ss_max(negligible, left[largest] / 100);
        SS_PUSH(arena, parts,
                ss_format(arena, "%s of %s", ss_format_bytes(arena, left[largest]),
                          use_in_words(largest)));
        left[largest] = 0;
    }
    return parts.count ? ss_enumerate(arena, &parts, USES_SHOWN) : "nothing";
}

const char *ss_format_seconds(ss_arena *arena, double seconds)
{
    if (seconds < 1)
        return ss_format(arena, "%.3g ms", seconds * 1e3);
    return ss_format(arena, seconds < 100 ? "%.3g s" : "%.0f s", seconds);
}

const char *ss_capitalised(ss_arena *arena, const char *text)
{
    char *copy = ss_copy_string(arena, text, strlen(text));
    copy[0] = (char)toupper((unsigned char)copy[0]);
    return copy;
}

ss_strings ss_block_classes(ss_arena *arena, const ss_model *model)
{
    ss_strings classes = {0};
    SS_EACH (module, model->modules)
        if (module->is_block)
            ss_strings_add_once(arena, &classes, module->class_name);
    return classes;
}
