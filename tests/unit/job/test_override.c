#include "common/base/json_writer.h"
#include "tests/unit/job/scenario.h"

static const char *as_json(const ss_node *node)
{
    ss_text text = {.arena = ss_test_arena()};
    ss_json json = {.text = &text};

    ss_json_node(&json, NULL, node);
    return ss_text_string(&text);
}

/* The scenario's `section` after the settings. */
static const struct {
    const char *text, *settings, *section, *result;
} edits[] = {
    {BASE, "train.batch=2\ntrain.batch=3", "train", "{'batch': 3}"},
    {BASE, "train={\"batch\": 2}\ntrain.seed=1", "train", "{'batch': 2, 'seed': 1}"},
    {BASE, "cluster.nodes=null\ncluster.gpu=~", "cluster", "{'gpus_per_node': 4}"},
    {BASE, "parallel.wrap.names.1=a=b", "parallel", "{'wrap': {'names': ['a=b']}}"},
    {BASE "parallel: {wrap: {names: a}}", "parallel.wrap.names.2=b", "parallel",
     "{'wrap': {'names': ['a', 'b']}}"},
    {BASE, "model.config.window=8\nmodel.config.window=null\nmodel.config.absent.key=null", "model",
     "{'config': {'model_type': 'llama'}}"},
    {BASE, "model.config={}\nmodel.dtypes.*.lora_A.*=fp32\nmodel.dtypes.a.b=null", "model",
     "{'config': {}, 'dtypes': {'*.lora_A.*': 'fp32'}}"},
    {BASE, "model.config={}\nmodel.devices.0=1\nmodel.devices.model.layers.0=2", "model",
     "{'config': {}, 'devices': {'0': 1, 'model.layers.0': 2}}"},
    {BASE, "model.config={}\nmodel.extra_parameters.*.pos=[4, 8]", "model",
     "{'config': {}, 'extra_parameters': {'*.pos': [4, 8]}}"},
    {BASE "parallel: {tensor: {size: 2, plan: {'*.q': colwise, '*.o': rowwise}}}",
     "parallel.tensor.plan.*.q=null", "parallel",
     "{'tensor': {'size': 2, 'plan': {'*.o': 'rowwise'}}}"},
    {BASE, "program.1.step.repeat=3", "program", "[{'step': {'repeat': 3}}, 'step']"},
    {BASE, "program.2=null", "program", "['step']"},
    {BASE, "program.3=eval\nprogram.1=null", "program", "['step', 'eval']"},
    {BASE, "program.3.wait.seconds=1", "program", "['step', 'step', {'wait': {'seconds': 1}}]"},
    {BASE "program: [step, Save_Model]", "program.2.save_model.offload_to_cpu=true", "program",
     "['step', {'save_model': {'offload_to_cpu': true}}]"},
    {BASE "program: [eval: {ranks: [0], repeat: 2}]", "program.1.EVAL.ranks=null", "program",
     "[{'eval': {'repeat': 2}}]"},
    {BASE "program: [&one {eval: {repeat: 1}}, *one]", "program.2.eval.repeat=2", "program",
     "[{'eval': {'repeat': 1}}, {'eval': {'repeat': 2}}]"},
    {"", "model.config.a=1\ncluster.nodes=2", "cluster", "{'nodes': 2}"},
};

SS_TEST_LOOP(settings_edit_the_scenario, SS_COUNT(edits))
{
    const ss_job *job = read_job(edits[row].text, edits[row].settings);
    char *expected = ss_format(arena, "%s", edits[row].result);

    for (char *quote = strchr(expected, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';
    ck_assert_str_eq(as_json(ss_node_get(job->source, edits[row].section)), expected);
}

SS_TEST(deleting_what_is_absent_changes_nothing)
{
    const ss_job *job = read_job(BASE, "model.lora.r=null\nparallel.tensor=null\nprogram=null");

    ck_assert_str_eq(assumed_by(job), assumed_by(read_job(BASE, NULL)));
}

SS_TEST(the_scenario_itself_is_left_alone)
{
    const ss_job *job = read_job(BASE "program: [step, eval]", NULL);
    const char *before = as_json(job->source);
    ss_overrides overrides = {0};
    ss_job *changed = NULL;
    ss_error err;

    SS_PUSH(arena, overrides, (ss_override){"cluster.nodes", "4"});
    SS_PUSH(arena, overrides, (ss_override){"program.1", "null"});
    SS_ASSERT_OK(ss_job_read_with(arena, job->source, job->path, &overrides, &changed, &err), err);
    ck_assert(changed->world_size == 16 && changed->program.count == 1);
    ck_assert_str_eq(as_json(job->source), before);
}

static const struct {
    const char *setting, *place, *fragment;
} refusals[] = {
    {"train.batch", "--set 'train.batch'", "is not KEY=VALUE"},
    {"=1", "--set '=1'", "is not KEY=VALUE"},
    {"train.batch=", "--set 'train.batch='", "null to delete"},
    {"train..batch=1", "--set train..batch:1:1: ", "an empty part"},
    {"train.=1", "--set train.:1:1: ", "an empty part"},
    {"train.batch=0", "--set train.batch:1:1: ", "batch"},
    {"train={bacth: 1}", "--set train:1:2: ", "did you mean 'batch'?"},
    {"train.bacth=1", "--set train.bacth:1:1: ", "did you mean 'batch'?"},
    {"cluster.nodse=null", "--set cluster.nodse:1:1: ", "did you mean 'nodes'?"},
    {"trian.batch=null", "--set trian.batch:1:1: ", "did you mean 'train'?"},
    {"cluster.nodes.first=1", "--set cluster.nodes.first:1:1: ", "cluster.nodes is a single value"},
    {"program.0=eval", "--set program.0:1:1: ", "entries count from 1"},
    {"program.4=eval", "--set program.4:1:1: ", "program is a list of 2"},
    {"program.3=null", "--set program.3:1:1: ", "program is a list of 2"},
    {"program.18446744073709551617=eval", "--set program.1844", "program is a list of 2"},
    {"program.step.repeat=2", "--set program.step.repeat:1:1: ", "has no entry 'step'"},
    {"program.1.eval.repeat=2", "--set program.1.eval.repeat:1:1: ", "two names, step and eval"},
    {"expect.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a=1", "--set expect.a",
     "too deep"},
};

SS_TEST_LOOP(a_bad_setting_is_named, SS_COUNT(refusals))
{
    expect_refusal(BASE, refusals[row].setting, refusals[row].place, refusals[row].fragment);
}
