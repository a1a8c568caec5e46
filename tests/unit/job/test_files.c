/* Files that a scenario names. */
#include <sys/stat.h>

#include "tests/unit/job/scenario.h"

static const char *write_text(const char *name, const char *text)
{
    return ss_test_write_file(ss_test_arena(), name, text, strlen(text));
}

static ss_status try_model(const char *keys, const char *settings, ss_job **job_out, ss_error *err)
{
    ss_arena *arena = ss_test_arena();

    return try_job(ss_test_scratch_path(arena, "job.yaml"),
                   ss_format(arena, CLUSTER "model: {%s}", keys), settings, job_out, err);
}

static const ss_job *read_model(const char *keys, const char *settings)
{
    ss_job *job = NULL;
    ss_error err;

    SS_ASSERT_OK(try_model(keys, settings, &job, &err), err);
    return job;
}

SS_TEST(a_config_is_a_file_or_its_folder)
{
    const char *path = write_text("config.json", "{\"layers\": 80}");
    const char *const keys[] = {"config: config.json", "config: .", "config: ./",
                                ss_format(arena, "config: '%s'", path)};

    for (size_t i = 0; i < SS_COUNT(keys); i++)
        ck_assert_str_eq(
            ss_node_get(ss_trained_model(read_model(keys[i], NULL))->config, "layers")->text, "80");
}

SS_TEST(a_setting_reaches_into_a_config_file)
{
    const char *path = write_text("config.json", "{\"layers\": 80, \"width\": 8}");
    const ss_node *config =
        ss_trained_model(read_model("config: .", "model.config.layers=4"))->config;

    ck_assert_str_eq(ss_node_get(config, "layers")->text, "4");
    ck_assert_str_eq(ss_node_get(config, "width")->text, "8");
    ck_assert_str_eq(ss_test_read_file(arena, path).bytes, "{\"layers\": 80, \"width\": 8}");
}

SS_TEST(a_tree_is_a_file_or_the_text_itself)
{
    const char *path = write_text("net (1)", "Net()\n");
    const ss_model_spec *model = ss_trained_model(read_model("tree: net (1)", NULL));

    ck_assert_str_eq(model->tree_text, "Net()\n");
    ck_assert_str_eq(model->tree_path, path);
    ck_assert_ptr_null(model->config);
    ck_assert_str_eq(ss_trained_model(read_model("tree: \"Net(\\n)\\n\"", NULL))->tree_text,
                     "Net(\n)\n");
    model = ss_trained_model(read_model("tree: ReLU()", NULL));
    ck_assert_str_eq(model->tree_text, "ReLU()");
    ck_assert(ss_ends_with(model->tree_path, "job.yaml:2:15: model.tree"));
}

SS_TEST(other_paths_start_from_the_scenario)
{
    const ss_job *job =
        read_model("config: {}, weights: w", "cluster.topology=t\ncluster.profile=p");

    ck_assert_str_eq(ss_trained_model(job)->weights_path, ss_test_scratch_path(arena, "w"));
    ck_assert_str_eq(job->cluster.topology_path, ss_test_scratch_path(arena, "t"));
    ck_assert_str_eq(job->cluster.profile_path, ss_test_scratch_path(arena, "p"));
}

static const char *const unreadable[][2] = {
    {"config: absent.json", "absent.json: No such file or directory; give a config.json"},
    {"config: .", "config.json: No such file"},
    {"config: list.json", "holds no map of settings"},
    {"config: pipe", "pipe: not a plain file"},
    {"tree: absent.txt", "give a file with the text of print(model)"},
    {"tree: .", "not a plain file"},
};

SS_TEST_LOOP(a_bad_file_is_blamed_on_its_key, SS_COUNT(unreadable))
{
    ss_job *job = NULL;
    ss_error err;

    write_text("list.json", "[1]");
    ck_assert_int_eq(mkfifo(ss_test_scratch_path(arena, "pipe"), S_IRUSR), 0);
    SS_ASSERT_FAILS(try_model(unreadable[row][0], NULL, &job, &err), SS_EINPUT, err,
                    unreadable[row][1]);
    SS_ASSERT_CONTAINS(err.message, "job.yaml:2:");
}
