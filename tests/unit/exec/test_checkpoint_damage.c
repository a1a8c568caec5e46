#include <stdio.h>
#include <unistd.h>

#include "tests/unit/exec/checkpoint_job.h"

static void put(const char *name, const void *bytes, size_t length)
{
    ss_test_write_file(ss_test_arena(), ss_format(ss_test_arena(), "checkpoint/%s", name), bytes,
                       length);
}

static void replace_text(const char *name, const char *old, const char *with)
{
    ss_text file = ss_test_read_file(ss_test_arena(), checkpoint_path(name));
    char *at = memmem(file.bytes, file.length, old, strlen(old));
    ck_assert(at && strlen(old) == strlen(with));
    for (size_t i = 0; with[i]; i++)
        at[i] = with[i];
    put(name, file.bytes, file.length);
}

static const struct {
    bool sharded;
    uint32_t action;
    const char *name;
} files[] = {
    {false, LOAD_MODEL, "model.safetensors"},
    {true, LOAD_MODEL, "model-rank-00001-of-00002.safetensors"},
    {true, LOAD_OPTIMIZER, "optimizer-rank-00000-of-00002.safetensors"},
};

SS_TEST_LOOP(every_flipped_byte_and_every_cut_is_refused, SS_COUNT(files))
{
    checkpoint_job *own = checkpoint_job_create(2, files[row].sharded);
    checkpoint_run_save(own, 3);
    ss_text file = ss_test_read_file(arena, checkpoint_path(files[row].name));
    ss_header header;
    SS_ASSERT_OK(ss_header_parse(arena, "", file.bytes, file.length, &header, &own->err), own->err);
    for (size_t i = 0; i < file.length; i++) {
        const char *fragment = files[row].name;
        SS_EACH (tensor, header.tensors) {
            if (i >= header.data_offset + tensor->begin && i < header.data_offset + tensor->end)
                fragment = ss_format(arena, "tensor '%s'", tensor->name);
        }
        uint8_t *byte = (uint8_t *)&file.bytes[i];
        uint8_t flip = (uint8_t)(1U << ss_test_random(&own->random, 8));
        *byte ^= flip;
        put(files[row].name, file.bytes, file.length);
        checkpoint_expect_refusal(own, files[row].action, fragment);
        SS_ASSERT_CONTAINS(own->err.message, files[row].name);
        *byte ^= flip;
        put(files[row].name, file.bytes, i);
        checkpoint_expect_refusal(own, files[row].action, fragment);
        SS_ASSERT_CONTAINS(own->err.message, "truncated");
    }
}

SS_TEST(a_newer_version_is_refused_as_such)
{
    checkpoint_job *own = checkpoint_job_create(1, false);
    checkpoint_run_save(own, 3);
    replace_text("model.safetensors", "\"shardsim.format\": \"1\"", "\"shardsim.format\": \"2\"");
    checkpoint_expect_refusal(own, LOAD_MODEL, "format is version 2");
}

SS_TEST(a_changed_dtype_of_the_same_width_is_refused)
{
    checkpoint_job *own = checkpoint_job_create(1, false);
    checkpoint_run_save(own, 3);
    replace_text("model.safetensors", "\"BF16\"", "\"F16\" ");
    checkpoint_expect_refusal(own, LOAD_MODEL, "tensor 'base.LayerNorm.weight' was altered");
}

SS_TEST(shards_must_be_all_there_and_of_one_save)
{
    const char *name = "model-rank-00001-of-00003.safetensors";
    checkpoint_job *own = checkpoint_job_create(3, true);
    checkpoint_run_save(own, 3);
    ss_text old = ss_test_read_file(arena, checkpoint_path(name));
    checkpoint_run_save(own, 4);
    put(name, old.bytes, old.length);
    checkpoint_expect_refusal(own, LOAD_MODEL, "00001-of-00003.safetensors: it comes from another");
    ck_assert_int_eq(remove(checkpoint_path(name)), 0);
    checkpoint_expect_refusal(own, LOAD_MODEL, "00001-of-00003.safetensors: cannot open");
    ck_assert_int_eq(
        link(checkpoint_path("model-rank-00002-of-00003.safetensors"), checkpoint_path(name)), 0);
    checkpoint_expect_refusal(own, LOAD_MODEL, "'base.embed.weight' is not stored exactly once");
}

SS_TEST_LOOP(another_model_is_refused_by_tensor, 2)
{
    checkpoint_run_save(checkpoint_job_create(2, row), 3);
    checkpoint_job *own = checkpoint_job_create(2, row);
    own->model.parameters.at[EMBED].shape = (ss_shape){2, {3, 5}};
    checkpoint_expect_refusal(own, LOAD_MODEL,
                              "'base.embed.weight' has shape [5, 3], but the model's is [3, 5]");

    own = checkpoint_job_create(2, row);
    own->plan.programs.at[0].annotation->units->weight_of[HEAD] = HEAD;
    checkpoint_expect_refusal(own, LOAD_MODEL, "tensor 'head.weight' is missing");

    own = checkpoint_job_create(2, row);
    own->model.parameters.count = SCALE;
    checkpoint_expect_refusal(own, LOAD_MODEL, "tensor 'base.gate.scale' is extra");
    checkpoint_expect_refusal(own, LOAD_OPTIMIZER, "state for tensor 'base.gate.scale'");
}

SS_TEST(another_optimizer_is_refused_by_tensor)
{
    checkpoint_job *adam = checkpoint_job_create(2, false);
    checkpoint_job *sgd = checkpoint_job_create(2, false);
    sgd->job.train.optimizer = SS_SGD;
    checkpoint_run_save(sgd, 3);
    checkpoint_expect_refusal(adam, LOAD_OPTIMIZER, "'base.embed.weight.exp_avg' is missing");
    checkpoint_run_save(adam, 3);
    checkpoint_expect_refusal(sgd, LOAD_OPTIMIZER, "'base.LayerNorm.weight.exp_avg' is extra");
    adam->model.parameters.at[NORM].trainable = false;
    checkpoint_expect_refusal(adam, LOAD_OPTIMIZER, "which this job does not train");
}

SS_TEST(a_file_that_is_replaced_during_a_load_is_noticed)
{
    checkpoint_job *own = checkpoint_job_create(2, true);
    checkpoint_run_save(own, 3);
    checkpoint_start(own, 0);
    SS_ASSERT_OK(ss_persist_open(own->persist, LOAD_MODEL, &own->training, &own->err), own->err);
    checkpoint_run_save(checkpoint_job_create(2, true), 4);
    float values[15];
    ss_piece embed = {SS_CONTENT_WEIGHTS, EMBED, 0, 15, SS_FP32, values};
    SS_ASSERT_FAILS(ss_persist_read(own->persist, &embed, &own->err), SS_EINPUT, own->err,
                    "changed while this run was reading it");
    ss_persist_destroy(own->persist);
}
