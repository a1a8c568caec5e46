#include "tests/unit/exec/checkpoint_job.h"

/* An F32 file with a tensor of each parameter's shape under `names`, and a buffer of integers. */
static const char *write_weights(const checkpoint_job *own, const char *file,
                                 const char *const names[PARAMETERS])
{
    ss_arena *arena = ss_test_arena();
    ss_text data = {.arena = arena};
    ss_header header = {0};
    for (int32_t weight = 0; weight < PARAMETERS; weight++) {
        const ss_tensor *tensor = &own->model.parameters.at[weight];
        if (!names[weight])
            continue;
        SS_PUSH(arena, header.tensors,
                (ss_header_tensor){names[weight], "F32", tensor->shape.dims, tensor->shape.rank,
                                   data.length, data.length + tensor->numel * sizeof(float)});
        for (uint64_t i = 0; i < tensor->numel; i++) {
            float value = checkpoint_value(0, tensor->same_as, SS_CONTENT_WEIGHTS, i);
            ss_text_append(&data, &value, sizeof value);
        }
    }
    SS_PUSH(arena, header.tensors,
            (ss_header_tensor){"position_ids", "I64", NULL, 0, data.length, data.length + 8});
    ss_text_put(&data, "12345678");
    ss_text whole = ss_header_format(arena, &header);
    ss_text_append(&whole, data.bytes, data.length);
    return ss_test_write_file(arena, file, whole.bytes, whole.length);
}

static void expect_weights(checkpoint_job *own, const char *path)
{
    ss_trained_model(&own->job)->weights_path = path;
    checkpoint_start(own, 0);
    checkpoint_pieces pieces = checkpoint_cut(own, LOAD_MODEL, 0);
    SS_EACH (expected, pieces) {
        size_t bytes = expected->count * ss_dtype_bytes(expected->dtype);
        ss_piece got = *expected;
        got.data = SS_NEW(ss_test_arena(), char, bytes);
        SS_ASSERT_OK(ss_persist_read_initial(own->persist, &got, &own->err), own->err);
        ck_assert(memcmp(got.data, expected->data, bytes) == 0);
    }
    ss_persist_destroy(own->persist);
}

static void expect_refusal(checkpoint_job *own, const char *path, const char *fragment)
{
    ss_trained_model(&own->job)->weights_path = path;
    SS_ASSERT_FAILS(ss_persist_create(ss_test_arena(), &own->plan, NULL, ss_peers_alone(),
                                      &own->persist, &own->err),
                    SS_EINPUT, own->err, fragment);
}

static const char *const spellings[][PARAMETERS] = {
    {"base.embed.weight", "base.LayerNorm.weight", "base.dense.weight", "base.gate.scale"},
    {"embed.weight", "LayerNorm.gamma", "dense.weight", "gate.scale"},
    {NULL, "base.LayerNorm.gamma", "base.dense.weight", "base.gate.scale", "head.weight"},
    {"x.base.embed.weight", "x.base.LayerNorm.gamma", "x.base.dense.weight", "x.base.gate.scale"},
};

SS_TEST_LOOP(weights_are_found_under_their_other_names, SS_COUNT(spellings))
{
    checkpoint_job *own = checkpoint_job_create(1, false);
    expect_weights(own, write_weights(own, "w.safetensors", spellings[row]));
}

SS_TEST(adapters_keep_their_values_and_wrapped_layers_get_the_plain_ones)
{
    checkpoint_job *own = checkpoint_job_create(1, false);
    const char *path = write_weights(own, "w.safetensors", spellings[1]);
    own->model.parameters.at[FROZEN].name = "base_model.model.base.dense.base_layer.weight";
    expect_weights(own, path);

    own->model.parameters.at[SCALE].name = "base.dense.lora_A.default.weight";
    checkpoint_start(own, 0);
    float value = 7;
    ss_piece piece = {SS_CONTENT_WEIGHTS, SCALE, 0, 1, SS_FP32, &value};
    SS_ASSERT_OK(ss_persist_read_initial(own->persist, &piece, &own->err), own->err);
    ck_assert(value == 7);
    ss_persist_destroy(own->persist);
}

SS_TEST(an_index_or_its_folder_leads_to_the_parts)
{
    static const char index[] = "{\"weight_map\": {\"embed.weight\": \"a.st\", \"gate.scale\": "
                                "\"b.st\", \"LayerNorm.weight\": \"a.st\"}}";
    checkpoint_job *own = checkpoint_job_create(1, false);
    write_weights(own, "a.st", (const char *[PARAMETERS]){"embed.weight", "LayerNorm.weight"});
    write_weights(own, "b.st", (const char *[PARAMETERS]){[FROZEN] = "dense.weight", "gate.scale"});
    expect_refusal(own, ss_test_scratch_path(arena, ""), "has neither model.safetensors nor");
    expect_weights(own,
                   ss_test_write_file(arena, "model.safetensors.index.json", index, strlen(index)));
    expect_weights(own, ss_test_scratch_path(arena, ""));
}

SS_TEST_LOOP(a_checkpoint_serves_as_weights, 2)
{
    checkpoint_job *own = checkpoint_job_create(3, row);
    checkpoint_run_save(own, 0);
    expect_weights(checkpoint_job_create(1, false), own->folder);
}

SS_TEST(unusable_weights_are_refused_by_name)
{
    static const char escaping[] = "{\"weight_map\": {\"embed.weight\": \"../w.safetensors\"}}";
    checkpoint_job *own = checkpoint_job_create(1, false);
    const char *path = write_weights(own, "w.safetensors", spellings[1]);
    expect_refusal(own, "absent.safetensors", "absent.safetensors: cannot open");
    expect_refusal(own, ss_test_write_file(arena, "i.json", "{}", 2), "it has no weight_map");
    expect_refusal(own, ss_test_write_file(arena, "i.json", escaping, strlen(escaping)),
                   "must name a file beside the index");

    own->model.parameters.at[SCALE].name = "position_ids";
    expect_refusal(own, path, "tensor 'position_ids' is I64");
    own->model.parameters.at[SCALE].name = "scale";
    own->model.parameters.at[NORM].name = "weight"; /* two prefixes would do */
    expect_refusal(own, path, "w.safetensors: tensor 'weight' is missing");
    own->model.parameters.at[EMBED].shape.dims[0] = 6;
    expect_refusal(own, path, "tensor 'embed.weight' has shape [5, 3], but the model's is [6, 3]");
}
