/* A fix, in the keys of the user's own files. The fixed job is read and its values are worded, so
 * it does not matter in which form an override gives them. */
#include <string.h>

#include "common/import/importer.h"

typedef struct wording {
    ss_arena *arena;
    const ss_import *import;
    const ss_job *fixed;
    const char *file; /* of the last change */
    ss_text text;
} wording;

static void say(wording *w, const char *file, const char *key, const char *value)
{
    if (ss_equal(w->file, file))
        ss_text_put(&w->text, " and ");
    else
        ss_text_printf(&w->text, "%sin %s set ", w->file ? "; " : "", file);
    ss_text_printf(&w->text, "%s: %s", key, value);
    w->file = file;
}

static bool is_axolotl(const wording *w)
{
    return w->import->files[SS_FILE_AXOLOTL] != NULL;
}

static const char *launch_file(const wording *w)
{
    const ss_node *file = w->import->files[SS_FILE_ACCELERATE];
    return file ? ss_imported_file_name(file) : "accelerate's config";
}

/* False if no file holds the Trainer's arguments. */
static bool say_argument(wording *w, const char *key, const char *value)
{
    const ss_node *file = w->import->files[is_axolotl(w) ? SS_FILE_AXOLOTL : SS_FILE_TRAINER];
    if (!ss_training_file(w->import))
        return false;
    say(w, file ? ss_imported_file_name(file) : "the Trainer's arguments", key, value);
    return true;
}

/* A key of an fsdp_config, with the prefix if the user writes it there. */
static void say_in_config(wording *w, const ss_node *config, const char *file, const char *key,
                          const char *value)
{
    const ss_node *written = ss_fsdp_entry(config, key);
    const ss_node *sample = config && config->items.count ? config->items.at[0] : NULL;
    bool is_prefixed = sample ? ss_starts_with(sample->key, "fsdp_") : !ss_training_file(w->import);
    bool is_own_file = config && !config->key;

    say(w, config ? ss_imported_file_name(config) : file,
        ss_format(w->arena, "%s%s%s", is_own_file ? "" : "fsdp_config.",
                  !written && is_prefixed ? "fsdp_" : "", written ? written->key : key),
        value);
}

/* Whether only accelerate's file can reach a setting. */
static bool is_launchers(const wording *w, ss_setting_id id)
{
    switch (w->import->owner) {
    case SS_OWNER_OLD_TRAINER:
        return id == SS_SET_RESHARD ||
               (!is_axolotl(w) && (id == SS_SET_VERSION || id == SS_SET_STATE_DICT));
    case SS_OWNER_NEW_TRAINER:
        return id == SS_SET_STRATEGY;
    default:
        return w->import->owner == SS_OWNER_ACCELERATE || !ss_training_file(w->import);
    }
}

static bool say_fsdp_text(wording *w, ss_setting_id id, const char *value)
{
    const ss_import *import = w->import;
    bool is_renamed = id == SS_SET_OFFLOAD && !is_axolotl(w);

    if (is_launchers(w, id))
        say_in_config(w, ss_entry(import->files[SS_FILE_ACCELERATE], "fsdp_config"), launch_file(w),
                      ss_setting_key(id), value);
    else if (id == SS_SET_VERSION && is_axolotl(w))
        say_argument(w, "fsdp_version", value);
    else
        say_in_config(w, import->files[SS_FILE_FSDP_CONFIG],
                      ss_imported_file_name(ss_training_file(import)),
                      is_renamed ? "cpu_offload" : ss_setting_key(id), value);
    return true;
}

static bool say_fsdp(wording *w, ss_setting_id id, uint64_t value)
{
    return say_fsdp_text(w, id, ss_setting_spelling(w->arena, id, value));
}

/* Whether the strategy, offloading and wrapping are words of the Trainer's `fsdp`. */
static bool has_words(const wording *w)
{
    const ss_import *import = w->import;
    if (import->owner == SS_OWNER_NOBODY)
        return ss_training_file(import) != NULL;
    return import->owner == SS_OWNER_OLD_TRAINER && w->fixed->parallel.api == SS_FSDP1;
}

static bool say_words(wording *w)
{
    const ss_parallel *parallel = &w->fixed->parallel;
    bool wraps = parallel->wrap.classes.count || parallel->wrap.min_params;
    const char *words = ss_format(w->arena, is_axolotl(w) ? "[%s%s%s]" : "\"%s%s%s\"",
                                  ss_strategy_name(parallel->strategy),
                                  !parallel->cpu_offload ? ""
                                  : is_axolotl(w)        ? ", offload"
                                                         : " offload",
                                  !wraps          ? ""
                                  : is_axolotl(w) ? ", auto_wrap"
                                                  : " auto_wrap");

    return strstr(ss_text_string(&w->text), words) || say_argument(w, "fsdp", words);
}

static bool word_api(wording *w)
{
    const ss_import *import = w->import;
    ss_api api = w->fixed->parallel.api;
    bool is_new = ss_import_holds(import, SS_HF_TRAINER_MAKES_PLUGIN) && !is_axolotl(w);

    if (api == SS_DDP)
        return false;
    if (import->owner == SS_OWNER_NOBODY && !(has_words(w) && say_words(w)))
        say(w, launch_file(w), "distributed_type", "FSDP");
    if (import->owner != SS_OWNER_NOBODY || api == SS_FSDP2 || (is_new && has_words(w)))
        say_fsdp(w, SS_SET_VERSION, api == SS_FSDP2 ? 2 : 1);
    return true;
}

static bool word_strategy(wording *w)
{
    const ss_parallel *parallel = &w->fixed->parallel;
    bool is_hybrid = parallel->strategy >= SS_HYBRID_SHARD;

    if (parallel->api == SS_FSDP1 && is_hybrid && parallel->shard_size != w->fixed->ranks_per_node)
        return false;
    if (has_words(w))
        return say_words(w);
    if (parallel->api == SS_FSDP1)
        return say_fsdp(w, SS_SET_STRATEGY, parallel->strategy);
    bool keeps =
        parallel->strategy == SS_SHARD_GRAD_OP || parallel->strategy == SS_HYBRID_SHARD_ZERO2;
    bool reshards = parallel->reshard_after_forward == SS_UNSET
                        ? !keeps
                        : parallel->reshard_after_forward == SS_YES;
    if (reshards != ss_value_of(w->import, SS_SET_RESHARD))
        say_fsdp(w, SS_SET_RESHARD, reshards);
    if (parallel->shard_size == w->import->job->parallel.shard_size)
        return true;
    const char *file =
        is_axolotl(w) ? ss_imported_file_name(ss_training_file(w->import)) : launch_file(w);
    const char *prefix = is_axolotl(w) ? "" : "parallelism_config.parallelism_config_";
    say(w, file, ss_format(w->arena, "%sdp_replicate_size", prefix),
        ss_format(w->arena, "%u", w->fixed->world_size / parallel->shard_size));
    say(w, file, ss_format(w->arena, "%sdp_shard_size", prefix),
        ss_format(w->arena, "%u", parallel->shard_size));
    return true;
}

static bool word_wrap(wording *w)
{
    const ss_parallel *parallel = &w->fixed->parallel;
    const ss_strings *classes = &parallel->wrap.classes;
    ss_policy policy = classes->count ? SS_WRAP_CLASSES : SS_WRAP_SIZE;
    bool has_new_names = parallel->wrap.names.count > 0 &&
                         parallel->wrap.names.count != w->import->job->parallel.wrap.names.count;

    if (has_new_names || (classes->count > 0) == (parallel->wrap.min_params > 0))
        return false;
    if (policy != ss_value_of(w->import, SS_SET_POLICY) && has_words(w))
        say_words(w);
    else if (policy != ss_value_of(w->import, SS_SET_POLICY))
        say_fsdp(w, SS_SET_POLICY, policy);
    if (policy == SS_WRAP_SIZE)
        return say_fsdp(w, SS_SET_MIN_PARAMS, parallel->wrap.min_params);
    return say_fsdp_text(w, SS_SET_CLASSES, ss_join(w->arena, classes, ","));
}

static bool word_offload(wording *w)
{
    if (has_words(w) && !is_axolotl(w))
        return say_words(w);
    return say_fsdp(w, SS_SET_OFFLOAD, w->fixed->parallel.cpu_offload);
}

static bool word_precision(wording *w)
{
    const ss_parallel *parallel = &w->fixed->parallel;
    ss_dtype dtype = parallel->api == SS_DDP ? w->fixed->train.autocast : parallel->param_dtype;

    if (dtype < SS_BF16 || (parallel->reduce_dtype && parallel->reduce_dtype != dtype))
        return false;
    if (!say_argument(w, ss_dtype_name(dtype), "true"))
        say(w, launch_file(w), "mixed_precision", ss_dtype_name(dtype));
    else if (ss_value_of(w->import, SS_SET_PRECISION))
        say_argument(w, ss_dtype_name(dtype == SS_BF16 ? SS_FP16 : SS_BF16), "false");
    return true;
}

static bool word_init(wording *w)
{
    ss_init init = w->fixed->model.init;
    return (init == SS_INIT_LOCAL_RANK0 || init == SS_INIT_ALL_RANKS) &&
           say_fsdp(w, SS_SET_EFFICIENT_LOADING, init == SS_INIT_LOCAL_RANK0);
}

static bool word_checkpointing(wording *w)
{
    if (w->fixed->train.checkpointing != SS_RECOMPUTE_FULL)
        return false;
    if (w->fixed->parallel.api == SS_DDP)
        return say_argument(w, "gradient_checkpointing", "true");
    return say_fsdp(w, SS_SET_FSDP_CHECKPOINTING, true);
}

static bool word_no_sync(wording *w)
{
    return !ss_rule_holds(&w->fixed->releases, SS_HF_TRAINER_ALWAYS_DEFERS_SYNC) &&
           say_argument(w, "accelerator_config.gradient_accumulation_kwargs.sync_each_batch",
                        w->fixed->train.no_sync ? "false" : "true");
}

static bool word_saves(wording *w)
{
    const ss_job *job = w->import->job;
    bool changed = false;
    bool sharded = false;

    for (size_t i = 0; i < job->program.count && i < w->fixed->program.count; i++) {
        if (job->program.at[i].sharded != w->fixed->program.at[i].sharded) {
            changed = true;
            sharded = w->fixed->program.at[i].sharded;
        }
    }
    if (changed && w->import->settings[SS_SET_FINAL_STATE_DICT].node)
        say_fsdp(w, SS_SET_FINAL_STATE_DICT, sharded);
    return changed && say_fsdp(w, SS_SET_STATE_DICT, sharded);
}

static bool word_gpus(wording *w)
{
    if (!w->import->files[SS_FILE_ACCELERATE])
        return false;
    say(w, launch_file(w), "num_machines", ss_format(w->arena, "%u", w->fixed->cluster.nodes));
    say(w, launch_file(w), "num_processes", ss_format(w->arena, "%u", w->fixed->world_size));
    return true;
}

static bool word_loss(wording *w)
{
    return w->fixed->train.fused_loss &&
           say_argument(w, is_axolotl(w) ? "liger_fused_linear_cross_entropy" : "use_liger_kernel",
                        is_axolotl(w) ? "true, with the Liger plugin" : "true");
}

/* The keys that are one setting of a library's; false for any other. */
static bool word_plain(wording *w, const char *key)
{
    const ss_job *job = w->fixed;
    const struct {
        const char *key;
        ss_setting_id id;
        uint64_t value;
        const char *argument, *in_axolotl; /* where the setting's own key is not the file's */
    } rows[] = {
        {"parallel.use_orig_params", SS_SET_ORIG_PARAMS, .value = job->parallel.use_orig_params},
        {"parallel.sync_module_states", SS_SET_SYNC_STATES,
         .value = job->parallel.sync_module_states},
        {"parallel.forward_prefetch", SS_SET_FORWARD_PREFETCH,
         .value = job->parallel.forward_prefetch},
        {"parallel.backward_prefetch", SS_SET_BACKWARD_PREFETCH,
         .value = job->parallel.backward_prefetch},
        {"parallel.find_unused_parameters", SS_SET_FIND_UNUSED,
         .value = job->parallel.find_unused_parameters},
        {"cluster.timeout", SS_SET_TIMEOUT, .value = (uint64_t)job->cluster.timeout_seconds},
        {"train.accumulate", SS_SET_ACCUMULATE, .value = job->train.accumulate},
        {"train.batch", SS_SET_BATCH, job->train.batch, "per_device_train_batch_size",
         "micro_batch_size"},
        {"train.optimizer", SS_SET_OPTIMIZER, job->train.optimizer, "optim", "optimizer"},
    };

    for (size_t i = 0; i < SS_COUNT(rows); i++) {
        const char *value = ss_setting_spelling(w->arena, rows[i].id, rows[i].value);
        const char *name = is_axolotl(w) ? rows[i].in_axolotl : rows[i].argument;
        if (!ss_equal(key, rows[i].key) || !value)
            continue;
        if (rows[i].id < SS_FSDP_SETTINGS)
            return say_fsdp_text(w, rows[i].id, value);
        return say_argument(w, name ? name : ss_setting_key(rows[i].id), value);
    }
    return false;
}

/* Keys with one function are worded once. */
static const struct {
    const char *keys[3];
    bool (*word)(wording *w);
} topics[] = {
    {{"parallel.api"}, word_api},
    {{"parallel.strategy", "parallel.shard_size", "parallel.reshard_after_forward"}, word_strategy},
    {{"parallel.wrap"}, word_wrap},
    {{"parallel.cpu_offload"}, word_offload},
    {{"parallel.mixed_precision", "train.autocast"}, word_precision},
    {{"model.init"}, word_init},
    {{"train.activation_checkpointing"}, word_checkpointing},
    {{"train.no_sync"}, word_no_sync},
    {{"train.loss"}, word_loss},
    {{"cluster.nodes", "cluster.gpus_per_node"}, word_gpus},
    {{"program"}, word_saves},
};

static bool word_key(wording *w, const char *key, ss_tristate *worded)
{
    for (size_t t = 0; t < SS_COUNT(topics); t++) {
        for (size_t k = 0; k < SS_COUNT(topics[t].keys) && topics[t].keys[k]; k++) {
            if (!ss_key_is_within(key, topics[t].keys[k]))
                continue;
            if (worded[t] == SS_UNSET)
                worded[t] = topics[t].word(w) ? SS_YES : SS_NO;
            return worded[t] == SS_YES;
        }
    }
    return word_plain(w, key);
}

const char *ss_import_reword_fix(ss_arena *arena, const ss_import *import, const char *title,
                                 const ss_overrides *set)
{
    const ss_job *job = import->job;
    wording w = {arena, import, .text = {.arena = arena}};
    ss_tristate worded[SS_COUNT(topics)] = {SS_UNSET};
    ss_job *fixed = NULL;
    ss_error unused;
    bool is_whole = true;

    if ((!import->files[SS_FILE_ACCELERATE] && !ss_training_file(import)) ||
        ss_job_read_with(arena, job->source, job->path, set, &fixed, &unused) != SS_OK)
        return title;
    w.fixed = fixed;
    SS_EACH (override, *set)
        is_whole = word_key(&w, override->key, worded) && is_whole;
    if (w.text.length == 0)
        return title;
    return is_whole ? ss_text_string(&w.text)
                    : ss_format(arena, "%s (%s)", title, ss_text_string(&w.text));
}
