#include "common/findings/words.h"

#include <ctype.h>
#include <string.h>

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

const char *ss_section_label(ss_arena *arena, const ss_plan *plan, uint32_t section)
{
    return ss_format(arena, "action %u (%s)", section, plan->sections.at[section].name);
}

const char *ss_call_purpose(ss_arena *arena, const ss_plan *plan, const ss_op *op)
{
    const ss_origin *origin = ss_origin_of(plan, op);
    if (origin->label)
        return origin->label;
    return ss_format(arena, "a call in %s", ss_section_label(arena, plan, op->section));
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

const char *ss_allocation_label(ss_arena *arena, const ss_plan *plan, const ss_op *op)
{
    const ss_origin *origin = ss_origin_of(plan, op);
    ss_use use = op->alloc.use;
    if (origin->parameter && (use == SS_USE_PARAMETERS || use == SS_USE_CHECKPOINT))
        return origin->parameter;
    const char *owner = origin->parameter ? origin->parameter : origin->unit;
    return ss_format(arena, "%s of %s", use_in_words(use), owner && *owner ? owner : "the root");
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
