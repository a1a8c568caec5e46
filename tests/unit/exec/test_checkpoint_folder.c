#include <unistd.h>

#include "tests/unit/exec/checkpoint_job.h"

#define FULL "model.safetensors optimizer.safetensors"

static void commit_and_end(checkpoint_job *own)
{
    SS_ASSERT_OK(ss_persist_commit(own->persist, &own->err), own->err);
    ss_persist_destroy(own->persist);
}

SS_TEST(a_missing_folder_is_made_by_a_save_and_not_by_a_load)
{
    checkpoint_job *own = checkpoint_job_create(1, false);
    own->folder = checkpoint_path("a/b/");
    checkpoint_expect_refusal(own, LOAD_MODEL, "there is no model.safetensors");
    ck_assert_int_ne(access(checkpoint_path(""), F_OK), 0);
    checkpoint_run_save(own, 3);
    checkpoint_run_load(own, 3);
    own->folder = checkpoint_path("a/b/model.safetensors");
    checkpoint_expect_refusal(own, SAVE_MODEL, "not a folder");
}

SS_TEST(a_save_replaces_the_earlier_files_of_any_form)
{
    checkpoint_run_save(checkpoint_job_create(3, true), 1);
    checkpoint_run_save(checkpoint_job_create(1, true), 2);
    ck_assert_str_eq(checkpoint_entries(), "model-rank-00000-of-00001.safetensors "
                                           "optimizer-rank-00000-of-00001.safetensors");
    checkpoint_run_save(checkpoint_job_create(3, false), 3);
    ck_assert_str_eq(checkpoint_entries(), FULL);
}

SS_TEST(both_forms_stay_if_one_commit_holds_both)
{
    checkpoint_job *own = checkpoint_job_create(1, false);
    checkpoint_start(own, 3);
    checkpoint_save(own, SAVE_MODEL);
    checkpoint_save(own, SAVE_MODEL);
    own->job.program.at[SAVE_MODEL - 1].sharded = true;
    checkpoint_save(own, SAVE_MODEL);
    commit_and_end(own);
    ck_assert_str_eq(checkpoint_entries(),
                     "model-rank-00000-of-00001.safetensors model.safetensors");
}

SS_TEST(nothing_changes_before_the_commit)
{
    checkpoint_job *own = checkpoint_job_create(2, false);
    checkpoint_run_save(own, 3);
    checkpoint_start(own, 4);
    checkpoint_save(own, SAVE_MODEL);
    checkpoint_save(own, SAVE_OPTIMIZER);
    checkpoint_run_load(checkpoint_job_create(2, false), 3);
    checkpoint_expect_refusal(checkpoint_job_create(2, false), SAVE_MODEL, "another run is saving");
    ss_persist_destroy(own->persist);
    ck_assert_str_eq(checkpoint_entries(), FULL);
    checkpoint_run_load(own, 3);
}

SS_TEST(a_load_sees_the_saves_of_its_own_run)
{
    checkpoint_job *own = checkpoint_job_create(2, true);
    checkpoint_start(own, 4);
    checkpoint_save(own, SAVE_MODEL);
    own->training.steps = 0;
    SS_ASSERT_OK(ss_persist_open(own->persist, LOAD_MODEL, &own->training, &own->err), own->err);
    ck_assert_uint_eq(own->training.steps, 4);
    ss_persist_destroy(own->persist);
}

SS_TEST(a_save_that_never_closed_takes_its_partner_with_it)
{
    checkpoint_job *own = checkpoint_job_create(2, false);
    checkpoint_run_save(own, 3);
    checkpoint_start(own, 4);
    checkpoint_save(own, SAVE_MODEL);
    SS_ASSERT_OK(ss_persist_open(own->persist, SAVE_OPTIMIZER, &own->training, &own->err),
                 own->err);
    commit_and_end(own);
    checkpoint_run_load(own, 3);
}

SS_TEST(a_sharded_save_without_one_rank_is_refused)
{
    checkpoint_job *own = checkpoint_job_create(2, true);
    checkpoint_run_save(own, 3);
    checkpoint_start(own, 4);
    SS_ASSERT_OK(ss_persist_open(own->persist, SAVE_MODEL, &own->training, &own->err), own->err);
    checkpoint_pieces pieces = checkpoint_cut(own, SAVE_MODEL, 0);
    SS_EACH (piece, pieces)
        SS_ASSERT_OK(ss_persist_write(own->persist, 0, piece, &own->err), own->err);
    SS_ASSERT_FAILS(
        ss_persist_close(own->persist, &own->err), SS_EINPUT, own->err,
        "job.yaml:7:3: this save leaves tensor 'base.gate.scale' out of model-rank-00001");
    commit_and_end(own);
    checkpoint_run_load(own, 3);
}

SS_TEST(an_optimizer_of_another_step_is_kept_but_not_loaded)
{
    checkpoint_job *own = checkpoint_job_create(2, false);
    checkpoint_run_save(own, 3);
    checkpoint_start(own, 5);
    checkpoint_save(own, SAVE_MODEL);
    commit_and_end(own);
    ck_assert_str_eq(checkpoint_entries(), FULL);
    checkpoint_expect_refusal(own, LOAD_OPTIMIZER,
                              "optimizer.safetensors: this optimizer was saved after step 3");
    SS_ASSERT_CONTAINS(own->err.message, "model.safetensors after step 5");
}

static const struct {
    const char *name;
    bool in_the_way;
} foreign[] = {
    {"model.safetensors", true},
    {"model.safetensors.index.json", true},
    {"model-00001-of-00002.safetensors", true},
    {"config.json", false},
    {"model-1-of-2.safetensors", false},
    {"model.safetensors.removed", false},
};

SS_TEST_LOOP(files_of_others_are_never_touched, SS_COUNT(foreign))
{
    checkpoint_job *own = checkpoint_job_create(2, true);
    checkpoint_run_save(own, 3);
    const char *path =
        ss_test_write_file(arena, ss_format(arena, "checkpoint/%s", foreign[row].name), "mine", 4);
    if (foreign[row].in_the_way)
        checkpoint_expect_refusal(own, SAVE_MODEL, "which shardsim did not write");
    else
        checkpoint_run_save(checkpoint_job_create(2, false), 4);
    ck_assert_str_eq(ss_test_read_file(arena, path).bytes, "mine");
}

SS_TEST(a_foreign_file_that_appears_before_the_commit_stops_it)
{
    checkpoint_job *own = checkpoint_job_create(2, false);
    checkpoint_start(own, 3);
    checkpoint_save(own, SAVE_MODEL);
    const char *path = ss_test_write_file(arena, "checkpoint/model.safetensors", "mine", 4);
    SS_ASSERT_FAILS(ss_persist_commit(own->persist, &own->err), SS_EINPUT, own->err,
                    "did not write");
    ss_persist_destroy(own->persist);
    ck_assert_str_eq(ss_test_read_file(arena, path).bytes, "mine");
    ck_assert_str_eq(checkpoint_entries(), "model.safetensors");
}

SS_TEST(a_truncated_checkpoint_can_be_saved_over)
{
    checkpoint_job *own = checkpoint_job_create(2, false);
    checkpoint_run_save(own, 3);
    ck_assert_int_eq(truncate(checkpoint_path("model.safetensors"), 100), 0);
    checkpoint_run_save(own, 4);
    checkpoint_run_load(own, 4);
}
