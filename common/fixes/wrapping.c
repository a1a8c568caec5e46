#include "common/fixes/wrapping.h"

#include <string.h>

#include "common/base/json_writer.h"

#define NAMES_SHOWN 3

const char *ss_name_pattern(ss_arena *arena, const char *name)
{
    ss_text pattern = {.arena = arena};
    for (const char *part = name; *part;) {
        size_t length = strcspn(part, ".");
        bool is_index = length && strspn(part, "0123456789") == length && part != name;
        ss_text_append(&pattern, is_index ? "*" : part, is_index ? 1 : length);
        part += length;
        if (*part)
            ss_text_append(&pattern, part++, 1);
    }
    return ss_text_string(&pattern);
}

static const char *as_list(ss_arena *arena, const ss_strings *items)
{
    ss_text text = {.arena = arena};
    ss_json json = {.text = &text};
    ss_json_begin_array(&json, NULL);
    SS_EACH (item, *items)
        ss_json_string(&json, NULL, *item);
    ss_json_end_array(&json);
    return ss_text_string(&text);
}

void ss_set_block_wrapping(ss_advice *advice)
{
    ss_strings classes = ss_block_classes(advice->arena, advice->model);
    if (classes.count)
        ss_set(advice, "parallel.wrap", "{\"classes\": %s}", as_list(advice->arena, &classes));
}

void ss_offer_block_wrapping(ss_advice *advice, const char *remark)
{
    ss_strings classes = ss_block_classes(advice->arena, advice->model);
    if (!classes.count || !ss_has_units(advice->job))
        return;
    ss_offer(advice, "wrap", "wrap each %s%s", ss_enumerate(advice->arena, &classes, NAMES_SHOWN),
             remark);
    ss_set_block_wrapping(advice);
}

void ss_offer_present_classes(ss_advice *advice)
{
    ss_arena *arena = advice->arena;
    ss_strings present = {0};
    SS_EACH (listed, advice->job->parallel.wrap.classes) {
        const char *trimmed = *listed + strspn(*listed, " ");
        trimmed = ss_copy_string(arena, trimmed, strcspn(trimmed, " "));
        SS_EACH (module, advice->model->modules)
            if (ss_equal(module->class_name, trimmed))
                ss_strings_add_once(arena, &present, trimmed);
    }
    if (!present.count)
        return;
    ss_offer(advice, "wrap", "list exactly %s as the classes to wrap",
             ss_enumerate(arena, &present, NAMES_SHOWN));
    ss_set(advice, "parallel.wrap.classes", "%s", as_list(arena, &present));
}

void ss_offer_own_units(ss_advice *advice, const ss_strings *patterns, const char *what)
{
    ss_arena *arena = advice->arena;
    const ss_strings *listed = &advice->job->parallel.wrap.names;
    ss_strings names = {0};
    SS_EACH (name, *listed)
        ss_strings_add_once(arena, &names, *name);
    size_t before = names.count;
    SS_EACH (pattern, *patterns)
        ss_strings_add_once(arena, &names, *pattern);
    if (names.count == before || !ss_has_units(advice->job))
        return;
    ss_offer(advice, ss_format(arena, "unit %s", what), "make %s a unit of its own", what);
    ss_set(advice, "parallel.wrap.names", "%s", as_list(arena, &names));
}

void ss_offer_real_weights(ss_advice *advice)
{
    ss_offer(advice, "init", "build the model with real weights on every rank");
    ss_set(advice, "model.init", "all_ranks");
}

static bool has_tie_across_units(const ss_advice *advice)
{
    const ss_units *units = advice->result->plan->programs.at[0].annotation->units;
    const ss_model *model = advice->model;
    SS_EACH (tensor, model->parameters)
        if (ss_units_around(units, model, tensor->module) !=
            ss_units_around(units, model, model->parameters.at[tensor->same_as].module))
            return true;
    return false;
}

void ss_advise_on_ties(ss_advice *advice)
{
    if (has_tie_across_units(advice)) {
        ss_offer_block_wrapping(advice,
                                ", and nothing else, so that the tied weights share a unit");
        ss_offer(advice, "wrap", "wrap only the root, so that the tied weights share a unit");
        ss_set(advice, "parallel.wrap", "null");
        return;
    }
    ss_offer(advice, "retie",
             "tie the weights again inside param_init_fn, after to_empty(), as "
             "model.tie_weights() does");
    ss_set(advice, "model.retie", "true");
    ss_offer_real_weights(advice);
}
