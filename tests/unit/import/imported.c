#include "tests/unit/import/imported.h"

#include "common/base/json_writer.h"

static const char *place(ss_arena *arena, const char *file, const char *name)
{
    if (strchr(file, ':'))
        return ss_test_write_file(arena, name, file, strlen(file));
    return ss_test_source_path(arena, ss_format(arena, "tests/unit/import/files/%s", file));
}

ss_status try_import(ss_arena *arena, const request *wanted, imported *result_out, ss_error *err)
{
    ss_job_files files = {.gpu = wanted->gpu, .gpus = wanted->gpus};

    files.model = place(arena, wanted->model ? wanted->model : "tiny-llama.json", "model");
    for (size_t i = 0; i < SS_COUNT(wanted->configs) && wanted->configs[i]; i++)
        SS_PUSH(arena, files.configs,
                place(arena, wanted->configs[i], i == 0 ? "first.yaml" : "second.yaml"));
    for (size_t i = 0; i < SS_COUNT(wanted->set) && wanted->set[i]; i++) {
        ss_override override;
        SS_TRY(ss_override_parse(arena, wanted->set[i], &override, err));
        SS_PUSH(arena, files.overrides, override);
    }
    return ss_import_job(arena, &files, &result_out->job, &result_out->import, err);
}

imported must_import(ss_arena *arena, const request *wanted)
{
    imported result = {0};
    ss_error err;

    SS_ASSERT_OK(try_import(arena, wanted, &result, &err), err);
    return result;
}

const char *value_at(ss_arena *arena, const ss_job *job, const char *key)
{
    const ss_node *node = job->source;
    ss_text json = {.arena = arena};
    ss_text bare = {.arena = arena};

    while (*key && node) {
        size_t length = strcspn(key, ".");
        node = ss_node_get(node, ss_copy_string(arena, key, length));
        key += length + (key[length] == '.');
    }
    if (!node)
        return "null";
    ss_json_node(&(ss_json){.text = &json}, NULL, node);
    for (const char *c = ss_text_string(&json); *c; c++)
        if (*c != '"')
            ss_text_append(&bare, c, 1);
    return ss_text_string(&bare);
}
