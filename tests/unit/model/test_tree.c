/* What printed models hold and do. tests/printed has what PyTorch itself says of them. */
#include <inttypes.h>

#include "tests/printed/support.h"
#include "tests/unit/harness.h"

static const char *read_source(const char *relative)
{
    ss_arena *arena = ss_test_arena();
    ss_text text = ss_test_read_file(arena, ss_test_source_path(arena, relative));
    return ss_text_string(&text);
}

static const char *assumptions(const ss_model *model)
{
    return ss_join(ss_test_arena(), &model->assumptions, "\n");
}

static void list_tensors(ss_text *text, const char *kind, const ss_tensors *tensors)
{
    SS_EACH (tensor, *tensors) {
        ss_text_printf(text, "%s %s [", kind, tensor->name);
        for (uint32_t i = 0; i < tensor->shape.rank; i++)
            ss_text_printf(text, "%s%" PRIu64, i ? ", " : "", tensor->shape.dims[i]);
        ss_text_printf(text, "]\n");
    }
}

static const char *tensors_of(const ss_model *model)
{
    ss_text text = {.arena = ss_test_arena()};
    list_tensors(&text, "parameter", &model->parameters);
    list_tensors(&text, "buffer", &model->buffers);
    return ss_text_string(&text);
}

static const char *blocks_of(const ss_model *model)
{
    ss_strings names = {0};
    SS_EACH (module, model->modules) {
        if (module->is_block)
            SS_PUSH(ss_test_arena(), names, module->name);
    }
    return ss_join(ss_test_arena(), &names, " ");
}

SS_TEST(tree_tensors_are_those_of_pytorch)
{
    ss_strings paths = ss_test_glob(arena, "tests/printed/*.txt");
    SS_EACH (path, paths) {
        int stem = (int)(strlen(*path) - strlen("txt"));
        ss_text printed = ss_test_read_file(arena, *path);
        ss_text recorded = ss_test_read_file(arena, ss_format(arena, "%.*stensors", stem, *path));
        const char *got = tensors_of(printed_model(arena, ss_text_string(&printed), ""));
        const char *expected = ss_text_string(&recorded);
        size_t same = 0;
        while (got[same] && got[same] == expected[same])
            same++;
        ck_assert_msg(got[same] == expected[same], "%s: \"%.80s\", not \"%.80s\"", *path,
                      got + same, expected + same);
    }
}

static const struct {
    const char *file, *extras;
    uint64_t parameters;
    const char *blocks; /* some of them */
} scenario_models[] = {
    {"scenarios/models/multimodal-llama.txt",
     "model.vision_query: [1, 1024], model.image_newline: [3072], "
     "'model.vision_sampler_0.layers.?.pos_embed_0': [4, 1024], "
     "'model.vision_sampler_0.layers.?.pos_embed_1': [4, 1024]",
     3658867712, "model.layers.27 model.vision_sampler_0.layers.0 "},
    {"scenarios/models/deepvit.txt",
     "pos_embedding: [1, 65, 1024], cls_token: [1, 1, 1024], "
     "'transformer.layers.?.0.fn.fn.reattn_weights': [16, 16]",
     54623912, "transformer.layers.0.0 transformer.layers.0.1 transformer.layers.1.0 "},
    {"scenarios/models/imu-transformer.txt", "cls_token: [1, 64], position_embed: [51, 1, 64]",
     218486, "transformer_encoder.layers.4 transformer_encoder.layers.5"},
};

SS_TEST_LOOP(tree_counts_the_scenarios_models, SS_COUNT(scenario_models))
{
    const ss_model *model =
        printed_model(arena, read_source(scenario_models[row].file),
                      ss_format(arena, "  extra_parameters: {%s}", scenario_models[row].extras));
    ck_assert_uint_eq(model->parameter_count, scenario_models[row].parameters);
    SS_ASSERT_CONTAINS(blocks_of(model), scenario_models[row].blocks);
}

SS_TEST(tree_lists_its_guesses)
{
    const char *text =
        assumptions(printed_model(arena, read_source("scenarios/models/multimodal-llama.txt"), ""));
    SS_ASSERT_CONTAINS(text, "in the order printed");
    SS_ASSERT_CONTAINS(text, "no parameters: LlamaRotaryEmbedding.");
    SS_ASSERT_CONTAINS(text, ": LlamaRMSNorm 3072.");
    SS_ASSERT_CONTAINS(text, "lm_head.weight is taken not to be tied to model.embed_tokens.weight");
    SS_ASSERT_CONTAINS(text, "Wrappers in the printed text are taken off");
    text = assumptions(printed_model(arena, read_source("tests/printed/falcon-torch2.7.txt"), ""));
    SS_ASSERT_CONTAINS(text, ": FalconLinear as Linear.");
}

SS_TEST(tree_takes_ties_from_the_scenario)
{
    const char *text = read_source("tests/printed/llama-torch2.7.txt");
    const ss_model *tied =
        printed_model(arena, text, "  ties: [[lm_head.weight, model.embed_tokens.weight]]");
    ck_assert_uint_eq(printed_model(arena, text, "")->parameter_count - tied->parameter_count,
                      3200);
    ck_assert_ptr_null(strstr(assumptions(tied), "not to be tied"));
}

static const char two_towers[] = "Towers(\n"
                                 "(text): Text(\n"
                                 "(embed): Embedding(10, 8)\n"
                                 "(norm): MyRMSNorm()\n"
                                 ")\n"
                                 "(image): Image(\n"
                                 "(norm): LayerNorm()\n"
                                 "(patch): Conv2d(3, 20, kernel_size=(4, 4), groups=1)\n"
                                 ")\n"
                                 ")\n";

SS_TEST(tree_infers_a_size_from_the_nearest_module)
{
    const char *tensors = tensors_of(printed_model(arena, two_towers, ""));
    SS_ASSERT_CONTAINS(tensors, "text.norm.weight [8]\n");
    SS_ASSERT_CONTAINS(tensors, "image.norm.weight [20]\nparameter image.norm.bias [20]\n");
    tensors = tensors_of(
        printed_model(arena, "Sequential(\n(0): MyRMSNorm()\n(1): Conv1d(8, 16, 2)\n)", ""));
    SS_ASSERT_CONTAINS(tensors, "parameter 0.weight [8]\n");
}

SS_TEST(tree_lets_the_scenario_replace_a_shape)
{
    const char *tensors = tensors_of(printed_model(
        arena, two_towers, "  extra_parameters: {text.norm.weight: [5], image.patch.weight: [2]}"));
    SS_ASSERT_CONTAINS(tensors, "text.norm.weight [5]\nparameter image.");
    SS_ASSERT_CONTAINS(tensors, "image.patch.weight [2]\n");
}

SS_TEST(tree_reads_a_namesake_as_a_module_of_the_users)
{
    const ss_model *model =
        printed_model(arena,
                      "Net(\n(a): Embedding(\n(table): Embedding(5, 4)\n)\n"
                      "(b): LSTM()\n(c): RMSNorm(\n(d): ReLU()\n)\n(e): Odd\n)\n",
                      "");
    ck_assert_str_eq(tensors_of(model), "parameter a.table.weight [5, 4]\n");
    SS_ASSERT_CONTAINS(assumptions(model), "no parameters: LSTM, RMSNorm, Odd.");
}

SS_TEST(tree_marks_only_the_outermost_repeated_layers)
{
    ck_assert_str_eq(
        blocks_of(printed_model(arena, read_source("tests/printed/t5-torch2.7.txt"), "")),
        "encoder.block.0 encoder.block.1 encoder.block.2 "
        "decoder.block.0 decoder.block.1 decoder.block.2");
    ck_assert_str_eq(
        blocks_of(printed_model(arena,
                                "Sequential(\n(0): Stem(\n(a): Linear(2, 2)\n)\n"
                                "(1): Block(\n(a): ReLU()\n)\n(2): Block(\n(a): ReLU()\n)\n)",
                                "")),
        "1 2");
}

SS_TEST(tree_products_have_their_true_sizes)
{
    const ss_model *model =
        printed_model(arena,
                      "Net(\n"
                      "(a): Linear(in_features=4, out_features=10, bias=True)\n"
                      "(b): Linear(in_features=300, out_features=7, bias=False)\n"
                      "(c): Conv2d(8, 12, kernel_size=(3, 5), groups=4)\n"
                      ")",
                      "");
    ss_text products = {.arena = arena};
    double flops = 0;
    SS_EACH (node, model->graph.nodes) {
        if (node->work != SS_WORK_GEMM)
            continue;
        const ss_gemm *p = &node->gemm;
        ss_text_printf(&products, "%" PRIu64 "x%" PRIu64 "x%" PRIu64 "*%" PRIu64 "=%" PRIu64 " ",
                       p->m, p->k, p->n, p->batch, model->graph.values.at[node->output].numel);
        flops += node->flops;
    }
    ck_assert_str_eq(ss_text_string(&products), "6x4x10*1=60 6x300x7*1=42 6x2x3*60=72 ");
    ck_assert_double_eq(flops, 2.0 * PRINTED_TOKENS * (4 * 10 + 300 * 7 + 12 * 2 * 15));
}

SS_TEST(tree_saves_the_output_of_every_layer)
{
    const ss_model *model =
        printed_model(arena,
                      "Net(\n(a): Linear(4, 10)\n(b): Linear(10, 7)\n(c): Linear(3, 9)\n"
                      "(d): Odd()\n)",
                      "");
    bool *saved = SS_NEW(arena, bool, model->graph.values.count);
    SS_EACH (node, model->graph.nodes) {
        for (size_t i = 0; i < node->saved_count; i++)
            saved[node->saved[i].value] = true;
    }
    uint64_t numel = 0;
    SS_EACH (node, model->graph.nodes) {
        if (node->kind == SS_GRAPH_EXIT && node->module != 0 && saved[node->inputs[0]])
            numel += model->graph.values.at[node->inputs[0]].numel;
    }
    ck_assert_uint_eq(numel, (uint64_t)PRINTED_TOKENS * (10 + 7 + 9 + 9));
}

SS_TEST(tree_trains_only_printed_adapters)
{
    const char *text = read_source("tests/fuzz/corpus/tree/peft.txt");
    const ss_model *model = printed_model(arena, text, "");
    ss_strings trained = {0};
    SS_EACH (parameter, model->parameters) {
        if (parameter->trainable)
            SS_PUSH(arena, trained, parameter->name);
    }
    ck_assert_uint_eq(model->parameter_count, 16 * 12 + 16 * 2 + 2 * 12 + 12 * 3 + 3);
    ck_assert_str_eq(ss_join(arena, &trained, " "), "base_model.model.q.lora_A.default.weight "
                                                    "base_model.model.q.lora_B.default.weight");
    ck_assert(printed_model(arena, text, "  trainable: ['*']")->parameters.at[0].trainable);
}

SS_TEST(tree_takes_adapters_from_the_scenario)
{
    const char *text = read_source("tests/printed/llama-torch2.7.txt");
    const ss_model *model = printed_model(arena, text, "  lora: {r: 4, targets: [k_proj]}");
    ck_assert_uint_eq(model->parameter_count - printed_model(arena, text, "")->parameter_count,
                      UINT64_C(2) * 4 * (32 + 16));
}

SS_TEST(tree_keeps_its_rows_under_tensor_parallelism)
{
    const ss_model *model =
        printed_model(arena, read_source("tests/printed/llama-torch2.7.txt"),
                      "parallel: {api: fsdp2, tensor: {size: 2, plan: {'*.[qkv]_proj': colwise, "
                      "'*.o_proj': rowwise, '*.up_proj': colwise, '*.down_proj': rowwise}}}");
    size_t products = 0;
    SS_EACH (node, model->graph.nodes) {
        if (node->work == SS_WORK_GEMM) {
            ck_assert_uint_eq(node->gemm.m * node->gemm.batch, PRINTED_TOKENS);
            products++;
        }
    }
    ck_assert_uint_eq(products, 2 * 7 + 1);
}
