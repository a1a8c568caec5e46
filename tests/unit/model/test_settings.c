/* What the job's settings do to any model. */
#include "tests/unit/model/built.h"

#define BLOCK (2 * 64 * 64 + 2 * 64 * 32 + 3 * 64 * 96 + 2 * 64)
#define WHOLE (2 * BLOCK + 2 * 200 * 64 + 64)

static const char *trainable_names(const ss_model *model)
{
    ss_strings names = {0};
    SS_EACH (tensor, model->parameters)
        if (tensor->trainable)
            SS_PUSH(ss_test_arena(), names, tensor->name);
    return ss_join(ss_test_arena(), &names, " ");
}

SS_TEST(extra_parameters_come_before_children_and_are_used_on_entry)
{
    const ss_model *model =
        built_model(SMALL_LLAMA, "model.extra_parameters={'model.layers.*.gain': [3, 5], start: "
                                 "[7], model.layers.table: [2]}");
    ck_assert_uint_eq(model->parameter_count, WHOLE + 2 * 15 + 7 + 2);
    ck_assert_str_eq(model->parameters.at[0].name, "start");
    const ss_tensor *gain = parameter_named(model, "model.layers.1.gain");
    ck_assert_str_eq(gain[1].name, "model.layers.1.self_attn.q_proj.weight");
    const ss_graph_node *use = operator_in(model, "model.layers.1", "aten.add.Tensor");
    ck_assert_int_eq(use[-1].kind, SS_GRAPH_ENTER);
    ck_assert_int_eq(use->weights[0], gain->same_as);
    ck_assert_int_eq(operator_in(model, "model", "aten.add.Tensor")->weights[0],
                     ss_model_find_parameter(model, "model.layers.table"));
}

SS_TEST(ties_join_under_the_first_name)
{
    const ss_model *model = built_model(
        SMALL_LLAMA, "model.ties=[[model.layers.1.input_layernorm.weight, model.norm.weight], "
                     "[model.norm.weight, model.layers.0.input_layernorm.weight]]");
    ck_assert_uint_eq(model->parameter_count, WHOLE - 2 * 64);
    ck_assert_int_eq(parameter_named(model, "model.norm.weight")->same_as,
                     ss_model_find_parameter(model, "model.layers.0.input_layernorm.weight"));
}

SS_TEST(trainable_globs_see_only_first_names)
{
    const char *tied = "model.config.tie_word_embeddings=true\nmodel.trainable=";
    const ss_model *model = built_model(SMALL_LLAMA, ss_format(arena, "%s['*embed*']", tied));
    ck_assert_str_eq(trainable_names(model), "model.embed_tokens.weight lm_head.weight");
    model = built_model(SMALL_LLAMA, ss_format(arena, "%s['lm_head.*', 'model.norm.*']", tied));
    ck_assert_str_eq(trainable_names(model), "model.norm.weight");
    SS_ASSERT_CONTAINS(ss_join(arena, &model->assumptions, "\n"), "'lm_head.*' selects nothing");
}

SS_TEST(the_last_dtype_wins)
{
    const ss_model *model =
        built_model(SMALL_LLAMA, "model.dtypes={'*': bf16, '*norm.weight': fp16}");
    ck_assert_int_eq(parameter_named(model, "lm_head.weight")->dtype, SS_BF16);
    ck_assert_int_eq(parameter_named(model, "model.norm.weight")->dtype, SS_FP16);
}

SS_TEST(lora_wraps_its_targets_and_freezes_the_rest)
{
    const ss_model *model = built_model(
        SMALL_LLAMA,
        "model.dtype=bf16\nmodel.lora={r: 4, targets: [1.self_attn.v_proj], dtype: fp32}");
    ck_assert_uint_eq(model->parameter_count, WHOLE + 4 * (64 + 32));
    ck_assert_str_eq(trainable_names(model),
                     "model.layers.1.self_attn.v_proj.lora_A.default.weight "
                     "model.layers.1.self_attn.v_proj.lora_B.default.weight");
    const ss_tensor *base =
        parameter_named(model, "model.layers.1.self_attn.v_proj.base_layer.weight");
    ck_assert_int_eq(base->dtype, SS_BF16);
    ck_assert_int_eq(base[1].dtype, SS_FP32);
    ck_assert_uint_eq(base[1].shape.dims[0], 4);
    ck_assert(module_named(model, "model.layers.1.self_attn.v_proj.lora_A")->is_container);
}

SS_TEST(adapters_take_the_dtype_of_the_weight_that_they_adapt)
{
    const ss_model *model =
        built_model(SMALL_LLAMA, "model.dtype=bf16\nmodel.lora={targets: "
                                 "[v_proj]}\nmodel.dtypes={'*.1.*.base_layer.*': fp16}");
    const char *adapter = "self_attn.v_proj.lora_B.default.weight";
    ck_assert_int_eq(parameter_named(model, ss_format(arena, "model.layers.0.%s", adapter))->dtype,
                     SS_BF16);
    ck_assert_int_eq(parameter_named(model, ss_format(arena, "model.layers.1.%s", adapter))->dtype,
                     SS_FP16);
}

SS_TEST(all_linear_leaves_the_head_out)
{
    const ss_model *model = built_model(SMALL_LLAMA, "model.lora={r: 1, targets: [all-linear]}");
    ck_assert_uint_eq(model->parameter_count, WHOLE + 2 * (2 * 128 + 2 * 96 + 3 * 160));
}

SS_TEST(modules_inherit_their_device)
{
    const ss_model *model =
        built_model(SMALL_LLAMA, "parallel.api=ddp\ncluster.gpus_per_rank=4\n"
                                 "model.devices={'*': 3, 'model.layers.*': 1, model.layers.1: 2}");
    ck_assert_uint_eq(module_named(model, "lm_head")->device, 3);
    ck_assert_uint_eq(module_named(model, "model.layers.0.mlp.up_proj")->device, 1);
    ck_assert_uint_eq(module_named(model, "model.layers.1.mlp.up_proj")->device, 2);
}

SS_TEST(splits_divide_weights_and_work)
{
    const ss_model *model =
        built_model(SMALL_LLAMA, "parallel.tensor={size: 2, plan: {'*_proj': colwise, '*.o_proj': "
                                 "rowwise, '*.down_proj': rowwise}}");
    ck_assert_uint_eq(model->parameter_count, WHOLE);
    ck_assert_uint_eq(parameter_named(model, "model.layers.0.mlp.up_proj.weight")->shape.dims[0],
                      48);
    ck_assert_uint_eq(parameter_named(model, "model.layers.0.mlp.down_proj.weight")->shape.dims[1],
                      48);
    ck_assert_int_eq(module_named(model, "model.layers.0.mlp.down_proj")->split, SS_ROWWISE);
    double head = 2.0 * 16 * 64 * 200;
    ck_assert_double_eq(2 * (forward_flops(model) - head),
                        forward_flops(built_model(SMALL_LLAMA, NULL)) - head);
}

static const char *const refusals[][2] = {
    {"model.trainable=['*.bias']", "'*.bias' matches no parameter"},
    {"model.dtypes={nothing: bf16}", "'nothing' matches no parameter"},
    {"model.extra_parameters={vision.gain: [1]}", "'vision' matches no module"},
    {"model.extra_parameters={'model.*': [1]}", "only the module part"},
    {"model.extra_parameters={lm_head.weight: [1, 2]}", "its config sets the shape"},
    {"model.extra_parameters={'*_proj.gain': [4000000, 4000000]}\nmodel.config.num_hidden_layers=9",
     "1 PiB"},
    {"model.ties=[[lm_head.weight, wte.weight]]", "no parameter 'wte.weight'"},
    {"model.ties=[[lm_head.weight, model.norm.weight]]", "differ in shape"},
    {"model.lora={targets: [proj]}", "'proj' matches no linear layer"},
    {"model.lora={targets: [lm_head]}\ntrain.loss=fused", "would bypass the adapter"},
    {"parallel.api=ddp\ncluster.gpus_per_rank=2\nmodel.devices={tower: 1}",
     "'tower' matches no module"},
    {"parallel.tensor={size: 2, plan: {'*.mlp': colwise}}", "'*.mlp' matches no linear layer"},
    {"model.config.vocab_size=201\nparallel.tensor={size: 2, plan: {lm_head: colwise}}", "uneven"},
    {"model.config.tie_word_embeddings=true\nparallel.tensor={size: 2, plan: {lm_head: colwise}}",
     "split both"},
    {"model.lora={targets: [q_proj]}\nparallel.tensor={size: 2, plan: {'*.q_proj': colwise}}",
     "has a LoRA adapter"},
};

SS_TEST_LOOP(settings_that_cannot_apply_are_refused, SS_COUNT(refusals))
{
    SS_ASSERT_CONTAINS(model_refusal(SMALL_LLAMA, refusals[row][0]), refusals[row][1]);
}
