#include "common/planner/origins.h"

#include "common/base/hash.h"
#include "common/base/indices.h"
#include "common/base/text.h"

#define FIRST_SLOTS 4096
#define NAMES_SHOWN 3

static const char *name_weights(ss_arena *arena, const ss_model *model, const ss_layout *layout)
{
    size_t count = layout->entries.count;
    size_t shown = count <= NAMES_SHOWN ? count : NAMES_SHOWN - 1;
    ss_text text = {.arena = arena};
    for (size_t i = 0; i < shown; i++) {
        if (i)
            ss_text_put(&text, i + 1 == count ? " and " : ", ");
        ss_text_put(&text, ss_parameter_name(arena, model, layout->entries.at[i].weight));
    }
    if (shown < count)
        ss_text_printf(&text, " and %zu more", count - shown);
    return ss_text_string(&text);
}

static const char *call_label(ss_arena *arena, const ss_model *model, const ss_origin_key *key,
                              const ss_layout *carried)
{
    const char *unit = ss_module_name(arena, model, key->module);
    unit = *unit ? unit : "the root";
    const char *weights = carried ? name_weights(arena, model, carried) : NULL;
    const char *subject =
        key->parameter == SS_NONE ? unit : ss_parameter_name(arena, model, key->parameter);
    switch (key->phase) {
    case SS_PHASE_INIT:
        return ss_format(arena, "the first values of %s", weights ? weights : subject);
    case SS_PHASE_FORWARD:
        return ss_format(arena, "the forward of %s", unit);
    case SS_PHASE_BACKWARD:
        if (key->role == SS_CALL_GATHERS)
            return ss_format(arena, "the backward of %s", unit);
        return ss_format(arena, "the gradients of %s", weights ? weights : unit);
    case SS_PHASE_OPTIMIZER:
        return "the gradient norm";
    case SS_PHASE_SAVE:
        return key->module == SS_NONE ? "the save" : ss_format(arena, "the save of %s", subject);
    case SS_PHASE_LOAD:
        return key->module == SS_NONE ? "the load" : ss_format(arena, "the load of %s", subject);
    default:
        return "the script's own call";
    }
}

static void append_origin(ss_origin_table *table, const ss_origin_key *key,
                          const ss_layout *carried)
{
    const ss_model *model = table->annotation->models.at[key->model];
    ss_origin origin = {.phase = key->phase};
    if (key->module != SS_NONE || key->model != SS_TRAINED_MODEL)
        origin.unit = ss_module_name(table->arena, model, key->module);
    if (key->parameter != SS_NONE)
        origin.parameter = ss_parameter_name(table->arena, model, key->parameter);
    if (key->role != SS_NOT_A_CALL)
        origin.label = call_label(table->arena, model, key, carried);
    SS_PUSH(table->arena, table->plan->origins, origin);
    SS_PUSH(table->arena, table->annotation->origins,
            (ss_origin_annotation){key->model, key->module, key->parameter});
    SS_PUSH(table->scratch, table->keys, *key);
}

static bool same_key(const ss_origin_key *a, const ss_origin_key *b)
{
    return a->model == b->model && a->module == b->module && a->parameter == b->parameter &&
           a->phase == b->phase && a->role == b->role && a->carried == b->carried;
}

/* The slot that holds the key's origin, or the empty one where it belongs. */
static int32_t *find_slot(const ss_origin_table *table, const ss_origin_key *key)
{
    uint64_t place = (uint64_t)(uint32_t)key->module << 32 | (uint32_t)key->parameter;
    size_t slot = ss_key_with(place, key->carried + key->phase + 8ULL * key->role);
    for (;; slot++) {
        int32_t *origin = &table->slots[slot & (table->slot_count - 1)];
        if (*origin == SS_NONE || same_key(&table->keys.at[*origin], key))
            return origin;
    }
}

static void grow_slots(ss_origin_table *table)
{
    table->slot_count = table->slot_count ? 4 * table->slot_count : FIRST_SLOTS;
    table->slots = ss_no_indices(table->scratch, table->slot_count);
    for (size_t i = 0; i < table->keys.count; i++)
        *find_slot(table, &table->keys.at[i]) = (int32_t)i;
}

uint32_t ss_intern_origin(ss_origin_table *table, const ss_origin_key *key,
                          const ss_layout *carried)
{
    if (2 * table->keys.count >= table->slot_count)
        grow_slots(table);
    int32_t *slot = find_slot(table, key);
    if (*slot == SS_NONE) {
        *slot = (int32_t)table->keys.count;
        append_origin(table, key, carried);
    }
    return (uint32_t)*slot;
}
