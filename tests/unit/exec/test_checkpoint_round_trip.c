#include <stdio.h>

#include "common/checkpoint/save.h"
#include "tests/unit/exec/checkpoint_job.h"

static const uint32_t worlds[] = {1, 2, 7, 40};

SS_TEST_LOOP(any_checkpoint_loads_at_any_world_size, SS_COUNT(worlds) * 2)
{
    checkpoint_run_save(checkpoint_job_create(worlds[row / 2], row % 2), 3);
    for (size_t i = 0; i < SS_COUNT(worlds) * 2; i++)
        checkpoint_run_load(checkpoint_job_create(worlds[i / 2], i % 2), 3);
}

static const char *const fixtures[] = {"full", "indexed", "sharded"};

SS_TEST_LOOP(version_1_loads_for_ever, SS_COUNT(fixtures))
{
    checkpoint_job *own = checkpoint_job_create(3, true);
    own->folder = ss_test_source_path(
        arena, ss_format(arena, "tests/unit/exec/checkpoint-v1/%s", fixtures[row]));
    checkpoint_run_load(own, 3);
}

static ss_header read_header(const char *name)
{
    ss_input input;
    ss_handle handle = {0};
    ss_header header;
    ss_error err;
    SS_ASSERT_OK(ss_input_find(checkpoint_path(name), &input, &err), err);
    SS_ASSERT_OK(ss_header_read(ss_test_arena(), &handle, &input, &header, &err), err);
    ss_handle_drop(&handle);
    return header;
}

SS_TEST(a_full_save_has_real_names_and_shapes_and_each_tie_once)
{
    checkpoint_run_save(checkpoint_job_create(2, false), 3);
    ck_assert_str_eq(checkpoint_entries(), "model.safetensors optimizer.safetensors");
    ss_header model = read_header("model.safetensors");
    ck_assert_uint_eq(model.tensors.count, 4);
    const ss_header_tensor *embed = ss_header_find(&model, "base.embed.weight");
    ck_assert_str_eq(ss_dims_text(arena, embed->dims, embed->rank), "[5, 3]");
    ck_assert_str_eq(ss_header_note_value(&model, "format"), "pt");
    SS_EACH (tensor, model.tensors) {
        uint64_t width = ss_dtype_bytes(ss_safetensors_dtype(tensor->dtype));
        ck_assert_uint_eq((model.data_offset + tensor->begin) % width, 0);
    }
    ss_header optimizer = read_header("optimizer.safetensors");
    ck_assert_uint_eq(optimizer.tensors.count, 6);
    ck_assert(ss_header_find(&optimizer, "base.gate.scale.exp_avg_sq"));
    ck_assert(!ss_header_find(&optimizer, "base.dense.weight.exp_avg"));
}

SS_TEST(the_bytes_of_a_full_save_depend_on_neither_world_size_nor_order)
{
    checkpoint_run_save(checkpoint_job_create(1, false), 3);
    ss_text first = ss_test_read_file(arena, checkpoint_path("optimizer.safetensors"));
    checkpoint_run_save(checkpoint_job_create(7, false), 3);
    ss_text second = ss_test_read_file(arena, checkpoint_path("optimizer.safetensors"));
    ck_assert(first.length == second.length && !memcmp(first.bytes, second.bytes, first.length));
}

static const ss_optimizer optimizers[] = {SS_SGD, SS_ADAMW_8BIT};

SS_TEST_LOOP(other_optimizers_keep_their_state, SS_COUNT(optimizers))
{
    checkpoint_job *own = checkpoint_job_create(3, true);
    own->job.train.optimizer = optimizers[row];
    checkpoint_run_save(own, 3);
    checkpoint_run_load(own, 3);
}

SS_TEST(stored_dtypes_convert_to_the_jobs)
{
    checkpoint_run_save(checkpoint_job_create(2, true), 3);
    checkpoint_job *own = checkpoint_job_create(3, true);
    own->job.train.optimizer = SS_ADAMW_8BIT;
    own->model.parameters.at[EMBED].dtype = SS_BF16;
    own->model.parameters.at[NORM].dtype = SS_FP16;
    own->model.parameters.at[FROZEN].dtype = SS_FP32;
    checkpoint_run_load(own, 3);
    checkpoint_run_save(own, 4);
    checkpoint_run_load(checkpoint_job_create(2, false), 4);
}

SS_TEST(moments_that_were_never_made_load_as_zero)
{
    checkpoint_job *own = checkpoint_job_create(2, true);
    checkpoint_run_save(own, 0);
    checkpoint_run_load(own, 0);
    checkpoint_start(own, 5);
    float moment = 1;
    ss_piece piece = {SS_CONTENT_MOMENT2, EMBED, 4, 1, SS_FP32, &moment};
    SS_ASSERT_OK(ss_persist_open(own->persist, LOAD_OPTIMIZER, &own->training, &own->err),
                 own->err);
    SS_ASSERT_OK(ss_persist_read(own->persist, &piece, &own->err), own->err);
    ck_assert(moment == 0);
    ss_persist_destroy(own->persist);
}

static void save_indexed_model(checkpoint_job *own, uint64_t limit_bytes)
{
    ck_assert_int_eq(remove(checkpoint_path("model.safetensors")), 0);
    ss_request request = {ss_test_arena(), &own->plan, ss_peers_alone(), .part = SS_PART_MODEL};
    ss_saver *saver = ss_saver_open(&request, own->folder, &own->training, limit_bytes);
    checkpoint_pieces pieces = checkpoint_cut(own, SAVE_MODEL, 0);
    SS_EACH (piece, pieces)
        SS_ASSERT_OK(ss_saver_write(saver, 0, piece, &own->err), own->err);
    SS_ASSERT_OK(ss_saver_finish(saver, &own->err), own->err);
    ss_saver_close(saver);
}

SS_TEST(a_large_model_is_split_between_tensors_and_indexed)
{
    checkpoint_job *own = checkpoint_job_create(2, false);
    checkpoint_run_save(own, 3);
    save_indexed_model(own, 30); /* 60, then 6 and 24, then 4 bytes */
    ck_assert_str_eq(checkpoint_entries(),
                     "model-00001-of-00003.safetensors model-00002-of-00003.safetensors "
                     "model-00003-of-00003.safetensors model.safetensors.index.json "
                     "optimizer.safetensors");
    ss_text index = ss_test_read_file(arena, checkpoint_path("model.safetensors.index.json"));
    SS_ASSERT_CONTAINS(index.bytes, "\"total_size\": 94");
    SS_ASSERT_CONTAINS(index.bytes, "\"base.dense.weight\": \"model-00002-of-00003.safetensors\"");
    checkpoint_run_load(checkpoint_job_create(7, true), 3);

    ck_assert_int_eq(remove(checkpoint_path("model-00003-of-00003.safetensors")), 0);
    checkpoint_expect_refusal(own, LOAD_MODEL, "the index puts tensor 'base.gate.scale' there");
    checkpoint_run_save(own, 4);
    ck_assert_str_eq(checkpoint_entries(), "model.safetensors optimizer.safetensors");
}
