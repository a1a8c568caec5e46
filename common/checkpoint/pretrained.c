#include "common/checkpoint/pretrained.h"

#include <string.h>

typedef struct matcher {
    const ss_source *source;
    ss_strings prefixes; /* the first components of the stored names, each with its dot */
} matcher;

static const char *replaced(ss_arena *arena, const char *name, const char *old, const char *with)
{
    const char *at = strstr(name, old);
    if (!at)
        return name;
    return ss_format(arena, "%.*s%s%s", (int)(at - name), name, with, at + strlen(old));
}

static ss_strings first_components(const ss_source *source)
{
    ss_strings prefixes = {0};
    SS_EACH (stretch, source->stretches) {
        const char *dot = strchr(stretch->name, '.');
        if (!dot ||
            (prefixes.count && ss_starts_with(stretch->name, prefixes.at[prefixes.count - 1])))
            continue;
        const char *prefix =
            ss_copy_string(source->arena, stretch->name, (size_t)(dot + 1 - stretch->name));
        SS_PUSH(source->arena, prefixes, prefix);
    }
    return prefixes;
}

/* Files that were converted from TensorFlow keep its names for a LayerNorm's tensors. */
static ss_stored find_any_spelling(const ss_source *source, const char *name)
{
    ss_stored stored = ss_source_find(source, name);
    if (stored.count)
        return stored;
    name = replaced(source->arena, name, "LayerNorm.weight", "LayerNorm.gamma");
    return ss_source_find(source,
                          replaced(source->arena, name, "LayerNorm.bias", "LayerNorm.beta"));
}

/* The files hold a model with a head and the job its base. Two candidates would be a guess. */
static ss_stored find_under_prefix(const matcher *match, const char *name)
{
    ss_stored only = {0};
    SS_EACH (prefix, match->prefixes) {
        const char *longer = ss_format(match->source->arena, "%s%s", *prefix, name);
        ss_stored stored = find_any_spelling(match->source, longer);
        if (stored.count && only.count)
            return (ss_stored){0};
        if (stored.count)
            only = stored;
    }
    return only;
}

static ss_stored find_name(const matcher *match, const char *name)
{
    const ss_source *source = match->source;
    ss_stored stored = ss_source_find(source, name);
    if (stored.count)
        return stored;
    /* The name that the tensor had before PEFT wrapped it. */
    name = replaced(source->arena, name, "base_model.model.", "");
    name = replaced(source->arena, name, ".base_layer.", ".");
    stored = find_any_spelling(source, name);
    /* The files hold a base model and the job adds a head. */
    const char *dot = strchr(name, '.');
    if (!stored.count && dot && strchr(dot + 1, '.'))
        stored = find_any_spelling(source, dot + 1);
    return stored.count ? stored : find_under_prefix(match, name);
}

static ss_stored find_parameter(const matcher *match, const ss_model *model,
                                const ss_tensor *parameter)
{
    ss_stored stored = find_name(match, parameter->name);
    for (size_t i = 0; !stored.count && i < model->parameters.count; i++) {
        const ss_tensor *other = &model->parameters.at[i];
        if (other != parameter && other->same_as == parameter->same_as)
            stored = find_name(match, other->name);
    }
    return stored;
}

static ss_status open_any(ss_source *source, const char *path, ss_error *err)
{
    struct stat seen;
    if (stat(path, &seen) != 0 || !S_ISDIR(seen.st_mode))
        return ss_source_open_file(source, path, err);
    SS_TRY(ss_source_open_folder(source, path, SS_PART_MODEL, false, err));
    if (source->path)
        return SS_OK;
    return ss_fail(err, SS_EINPUT,
                   "%s: this folder has neither model.safetensors nor "
                   "model.safetensors.index.json, and model.weights reads only safetensors",
                   path);
}

static ss_status match_all(ss_pretrained *pretrained, const char *path, const ss_model *model,
                           ss_error *err)
{
    ss_source *source = &pretrained->source;
    SS_TRY(open_any(source, path, err));
    matcher match = {source, first_components(source)};
    for (size_t i = 0; i < model->parameters.count; i++) {
        const ss_tensor *parameter = &model->parameters.at[i];
        ss_stored stored = find_parameter(&match, model, parameter);
        if (stored.count || !strstr(parameter->name, ".lora_"))
            SS_TRY(ss_source_take(source, stored, parameter, SS_CONTENT_WEIGHTS, err));
        pretrained->by_parameter[i] = stored;
    }
    return SS_OK;
}

ss_status ss_pretrained_open(ss_arena *arena, ss_pretrained *pretrained, const char *path,
                             const ss_model *model, const ss_peers *peers, ss_error *err)
{
    *pretrained =
        (ss_pretrained){.source = {.arena = arena},
                        .by_parameter = SS_NEW(arena, ss_stored, model->parameters.count)};
    SS_TRY(ss_peers_agree(peers, match_all(pretrained, path, model, err), err));
    return ss_source_verify(&pretrained->source, peers, err);
}
