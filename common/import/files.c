#include "common/import/files.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/document.h"
#include "common/base/number.h"
#include "common/import/flags.h"

#define KINDS_READ "accelerate's YAML, the Trainer's arguments or fsdp_config, or axolotl's YAML"

/* The first row with a key in the file decides. */
static const struct {
    const char *const *keys;
    ss_config_kind kind;
    const char *refusal;
} signatures[] = {
#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})
    {KEYS("distributed_type", "compute_environment"), .kind = SS_CONFIG_ACCELERATE},
    {KEYS("zero_optimization", "train_micro_batch_size_per_gpu"),
     .refusal = "this is a DeepSpeed config, and DeepSpeed is not modelled; give an FSDP config"},
    {KEYS("base_model", "micro_batch_size", "sequence_len"), .kind = SS_CONFIG_AXOLOTL},
    {KEYS("cluster"), .refusal = "this is a scenario; give it without --config, and alone"},
    {KEYS("fsdp", "fsdp_config", "output_dir", "per_device_train_batch_size", "deepspeed", "optim",
          "gradient_accumulation_steps", "gradient_checkpointing", "learning_rate", "bf16", "fp16"),
     .kind = SS_CONFIG_TRAINER},
    {KEYS("model_type", "architectures"),
     .refusal = "this is a model's config; give it with --model"},
#undef KEYS
};

static const char *const kind_names[] = {[SS_CONFIG_ACCELERATE] = "accelerate's config",
                                         [SS_CONFIG_TRAINER] = "the Trainer's arguments",
                                         [SS_CONFIG_FSDP] = "an fsdp_config",
                                         [SS_CONFIG_AXOLOTL] = "axolotl's config"};

static bool exists(const char *path, mode_t type)
{
    struct stat file;
    return stat(path, &file) == 0 && (file.st_mode & S_IFMT) == type;
}

/* Libraries start from the folder that the job runs in, which is often the file's own. */
static const char *locate(ss_arena *arena, const ss_node *node, mode_t type)
{
    const char *file = node->at.file;
    const char *beside =
        ss_format(arena, "%.*s%s", (int)(ss_imported_file_name(node) - file), file, node->text);

    if (*node->text != '/' && exists(beside, type))
        return beside;
    return exists(node->text, type) ? node->text : NULL;
}

static const char *next_line(const char *line)
{
    const char *end = strchr(line, '\n');
    return end ? end + 1 : NULL;
}

/* A first line such as `[training]`, and a later `=`. */
static bool is_toml(const char *text)
{
    const char *line = text;
    while (line && (line += strspn(line, " \t\n"), *line == '#'))
        line = next_line(line);
    if (!line || *line != '[')
        return false;
    size_t name = strspn(line + 1, "abcdefghijklmnopqrstuvwxyz0123456789_.");
    return name > 0 && line[1 + name] == ']' && strchr(line, '=');
}

static bool is_json(const char *path, const char *text)
{
    const char *extension = strrchr(path, '.');
    return (extension && strcasecmp(extension, ".json") == 0) || *ss_skip_spaces(text) == '{';
}

static ss_status refuse_toml(const ss_import *import, const char *path, const char *text)
{
    if (!is_toml(text))
        return SS_OK;
    return ss_fail_at(import->err, (ss_position){path, 1, 1},
                      "this is TOML, and torchtitan's configs are not modelled; write the job as a "
                      "YAML scenario with `parallel: {api: fsdp2}`");
}

static bool has_key(const ss_node *map, const char *const *keys)
{
    for (; *keys; keys++)
        SS_EACH (entry, map->items)
            if (ss_equal((*entry)->key, *keys))
                return true;
    return false;
}

static size_t find_signature(const ss_node *root)
{
    size_t row = 0;
    while (row < SS_COUNT(signatures) && !has_key(root, signatures[row].keys))
        row++;
    return row;
}

static bool is_fsdp_config(const ss_node *root)
{
    for (ss_setting_id id = 0; id < SS_FSDP_SETTINGS; id++)
        if (ss_fsdp_entry(root, ss_setting_key(id)))
            return true;
    return ss_fsdp_entry(root, "cpu_offload") || ss_fsdp_entry(root, "xla");
}

static bool is_recognised(const ss_node *root)
{
    return root->kind == SS_NODE_MAP &&
           (find_signature(root) < SS_COUNT(signatures) || is_fsdp_config(root));
}

/* axolotl's file may have a model_type too. */
static bool is_models(const ss_node *root)
{
    return (ss_node_get(root, "model_type") || ss_node_get(root, "architectures")) &&
           !ss_node_get(root, "base_model");
}

static ss_status parse_config(ss_import *import, const char *path, ss_node **root_out)
{
    const char *text = "";
    ss_node *flags = NULL;
    ss_error as_flags;

    SS_TRY(ss_read_text(import->arena, path, &text, import->err));
    SS_TRY(refuse_toml(import, path, text));
    ss_status status = ss_parse_document(import->arena, path, text, root_out, import->err);
    if ((status == SS_OK && is_recognised(*root_out)) || is_json(path, text))
        return status;
    if (ss_parse_flags(import->arena, path, text, &flags, &as_flags) != SS_OK) {
        if (!ss_starts_with(text, "#!") && !ss_ends_with(path, ".sh"))
            return status;
        *import->err = as_flags;
        return SS_EINPUT;
    }
    if (!is_recognised(flags))
        return status;
    *root_out = flags;
    import->has_flags = true;
    return SS_OK;
}

static ss_status open_config(ss_import *import, const char *path)
{
    ss_node *root = NULL;

    SS_TRY(parse_config(import, path, &root));
    if (!is_recognised(root))
        return ss_fail_at(import->err, root->at,
                          "no key here says which library reads this file; --config takes %s",
                          KINDS_READ);
    size_t row = find_signature(root);
    if (row < SS_COUNT(signatures) && signatures[row].refusal)
        return ss_fail_at(import->err, root->at, "%s", signatures[row].refusal);
    ss_config_kind kind = row < SS_COUNT(signatures) ? signatures[row].kind : SS_CONFIG_FSDP;
    if (import->files[kind])
        return ss_fail_at(import->err, root->at, "this is %s, and so is %s; give one of them",
                          kind_names[kind], import->files[kind]->at.file);
    import->files[kind] = root;
    return SS_OK;
}

ss_status ss_open_map(ss_import *import, const ss_node *node, const ss_node **map_out)
{
    ss_node *map = NULL;

    if (!node || node->kind == SS_NODE_MAP) {
        *map_out = node;
        return SS_OK;
    }
    if (node->kind == SS_NODE_LIST)
        return ss_node_refuse(node, import->err, "it must be a map, or the path of a JSON file");
    if (*node->text == '{') {
        SS_TRY(ss_parse_json(import->arena, ss_cite(import, node), node->text, &map, import->err));
    } else {
        const char *path = locate(import->arena, node, S_IFREG);
        if (!path)
            return ss_node_refuse(node, import->err,
                                  "there is no such file beside this one or in the current "
                                  "folder; put it there");
        SS_TRY(ss_read_document(import->arena, path, &map, import->err));
    }
    if (map->kind != SS_NODE_MAP)
        return ss_node_refuse(node, import->err, "that file must hold a map of settings");
    *map_out = map;
    return SS_OK;
}

ss_status ss_open_configs(ss_import *import)
{
    const ss_node **files = import->files;

    SS_EACH (path, import->arguments->configs)
        SS_TRY(open_config(import, *path));
    if (files[SS_CONFIG_AXOLOTL] && (files[SS_CONFIG_TRAINER] || files[SS_CONFIG_FSDP]))
        return ss_fail_at(import->err, files[SS_CONFIG_AXOLOTL]->at,
                          "axolotl makes the Trainer's arguments and fsdp_config itself; give this "
                          "file or those, not both");
    const ss_node *named = ss_given_entry(ss_training_file(import), "fsdp_config");
    if (!files[SS_CONFIG_FSDP])
        return ss_open_map(import, named, &files[SS_CONFIG_FSDP]);
    if (named && named->kind == SS_NODE_MAP)
        return ss_fail_at(import->err, named->key_at,
                          "there is an fsdp_config here, and another in %s; keep one",
                          files[SS_CONFIG_FSDP]->at.file);
    return SS_OK;
}

ss_status ss_read_scenario_file(ss_import *import)
{
    const char *path = import->arguments->scenario;
    const char *text = "";

    SS_TRY(ss_read_text(import->arena, path, &text, import->err));
    SS_TRY(refuse_toml(import, path, text));
    SS_TRY(ss_parse_document(import->arena, path, text, &import->scenario, import->err));
    const ss_node *root = import->scenario;
    if (ss_node_get(root, "model") || ss_node_get(root, "cluster") || !is_recognised(root))
        return SS_OK;
    return ss_fail_at(import->err, root->at, "this is no scenario; give it with %s",
                      is_models(root) ? "--model" : "--config, and the model with --model");
}

static ss_status find_model(ss_import *import, const char **path_out)
{
    const ss_node *named = ss_given_entry(import->files[SS_CONFIG_AXOLOTL], "base_model");
    const char *path = import->arguments->model;

    named = named ? named : ss_given_entry(import->files[SS_CONFIG_TRAINER], "model_name_or_path");
    if (!path && named && named->kind == SS_NODE_SCALAR)
        path = locate(import->arena, named, S_IFDIR);
    if (!path && named)
        return ss_node_refuse(named, import->err,
                              "that is no folder here, and shardsim downloads nothing; give the "
                              "model's config.json with --model");
    if (!path && import->arguments->configs.count == 0)
        return ss_fail(import->err, SS_EINPUT,
                       "no job is given; name a scenario file, or a model with --model");
    if (!path)
        return ss_fail(import->err, SS_EINPUT,
                       "these files do not describe the model; add --model with its config.json, "
                       "its folder, or a file with the text of print(model)");
    if (access(path, F_OK) != 0 && errno == ENOENT)
        return ss_fail_at(import->err, (ss_position){.file = path},
                          "there is no such file or folder, and shardsim downloads nothing; give "
                          "the path of the model's config.json");
    *path_out = exists(path, S_IFDIR) ? ss_format(import->arena, "%s%sconfig.json", path,
                                                  ss_ends_with(path, "/") ? "" : "/")
                                      : path;
    return SS_OK;
}

ss_status ss_open_model(ss_import *import)
{
    const char *path = "";
    const char *text = "";
    ss_node *root = NULL;

    SS_TRY(find_model(import, &path));
    SS_TRY(ss_read_text(import->arena, path, &text, import->err));
    ss_status status = ss_parse_document(import->arena, path, text, &root, import->err);
    if (status == SS_OK && is_recognised(root) && !is_models(root))
        return ss_fail_at(import->err, root->at, "this describes no model; give it %s",
                          ss_node_get(root, "cluster") ? "without --model" : "with --config");
    bool is_config = is_json(path, text) || (status == SS_OK && ss_node_get(root, "model_type"));
    if (is_config) {
        SS_TRY(status);
        if (root->kind != SS_NODE_MAP)
            return ss_fail_at(import->err, root->at,
                              "this holds no map of settings; give the model's config.json");
    } else {
        /* The scenario's reader opens a path again, which a pipe would not allow. */
        const char *tree = exists(path, S_IFREG) ? path : ss_format(import->arena, "%s\n", text);
        root = SS_NEW(import->arena, ss_node, 1);
        *root = (ss_node){.kind = SS_NODE_SCALAR, .at = {path, 1, 1}, .text = tree};
    }
    import->model_file = root;
    SS_PUSH(import->arena, import->comments, (ss_import_note){ss_model_key(root), path});
    return SS_OK;
}
