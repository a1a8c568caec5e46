/* The forms that the text of print(model) comes in, and the faults that it can have. */
#include "tests/printed/support.h"
#include "tests/unit/harness.h"

#define FC "Linear(in_features=4, out_features=2, bias=True)"

static const char *outline(const ss_model *model)
{
    ss_text text = {.arena = ss_test_arena()};
    SS_EACH (module, model->modules)
        ss_text_printf(&text, "%s:%s ", module->name, module->class_name);
    return ss_text_string(&text);
}

static const char *const forms[] = {
    "Net(\n  (a): Block(\n    (fc): " FC "\n  )\n  (b): ReLU()\n)\n",
    /* no indentation, blank lines, no last line end */
    "Net(\n\n(a): Block(\n(fc): " FC "\n\n)\n(b): ReLU()\n)",
    /* from a web page */
    "```\nNet( \n\xc2\xa0\xc2\xa0(a): Block(\xc2\xa0\n\t(fc): " FC ")\n(b): ReLU())\n```\n",
    /* in a log, and printed twice */
    "loading (this takes a while): done(3)\n  out = model(\nINFO model is Net(\n  (a): Block(\n"
    "    (fc): " FC "\nWARNING it's (very) slow\n  )\n  (b): ReLU()\n) on cuda:0\nepoch 1 :)\n"
    "Other(\n  (c): ReLU()\n)\n",
    /* two ranks at once */
    "[rank1]:Net(\n[rank10]:Net(\n[rank1]:  (a): Block(\n[rank10]:  (a): Block(\nnoise (\n"
    "[rank10]:    (fc): " FC "\n[rank1]:    (fc): " FC "\n[rank1]:  )\n[rank1]:  (b): ReLU()\n"
    "[rank10]:  )\n[rank1]:)\n",
    "(Worker pid=7) Net(\n(Worker pid=7)   (a): Block(\n(Worker pid=7)     (fc): " FC "\n"
    "(Worker pid=7)   )\n(Worker pid=7)   (b): ReLU()\n(Worker pid=7) )\n",
    "09:59:59,998 0: Net(\n09:59:59,999 0:   (a): Block(\n10:00:00,000 1:   (a): Block(\n"
    "10:00:00,001 0:     (fc): " FC "\n10:00:00,002 0:   )\n10:00:00,002 0:   (b): ReLU()\n"
    "10:00:00,003 0: )\n",
    /* extra_repr, and entries that are no modules */
    "Net(\n  smile=':)', size=(1, 2)\n  (a): Block(\n    config=Config(\n      (x): 1\n    )\n"
    "    (none): None\n    (fc): Linear(\n      in_features=4,\n      out_features=2\n    )\n  )\n"
    "  (b): ReLU(inplace=True)\n)\n",
    /* wrappers */
    "DistributedDataParallel(\n(module): OptimizedModule(\n(_orig_mod): Net(\n"
    "(a): FullyShardedDataParallel(\n(_fsdp_wrapped_module): FlattenParamsWrapper(\n"
    "(_fpw_module): CheckpointWrapper(\n(_checkpoint_wrapped_module): Block(\n(fc): " FC "\n"
    ")\n)\n)\n)\n(b): ReLU()\n)\n)\n)\n",
    "FSDPNet(\n(a): FSDPCheckpointWrapper(\n(_checkpoint_wrapped_module): Block(\n(fc): FSDP" FC
    "\n)\n)\n(b): ReLU()\n)\n",
};

SS_TEST_LOOP(tree_reads_every_form_alike, SS_COUNT(forms))
{
    const ss_model *model = printed_model(arena, forms[row], "");
    ck_assert_str_eq(outline(model), ":Net a:Block a.fc:Linear b:ReLU ");
    ck_assert_uint_eq(model->parameter_count, 10);
}

SS_TEST(tree_reads_a_lone_layer)
{
    const ss_model *model = printed_model(arena, "the model:\n" FC "\n", "");
    ck_assert_str_eq(outline(model), ":Linear ");
    ck_assert_uint_eq(model->parameter_count, 10);
}

SS_TEST(tree_says_when_brackets_and_indentation_disagree)
{
    const ss_model *model =
        printed_model(arena, "Net(\n  (a): Block(\n    (fc): " FC "\n  (b): ReLU()\n  )\n)", "");
    ck_assert_str_eq(outline(model), ":Net a:Block a.fc:Linear a.b:ReLU ");
    SS_ASSERT_CONTAINS(ss_join(arena, &model->assumptions, " "), "disagrees with them on line 4");
}

static const struct {
    const char *text, *error;
} faults[] = {
    {"", "tree.txt:1:1: found no printed model"},
    {"{\"model_type\": \"llama\"}\n", "tree.txt:1:1: found no printed model"},
    {"  (a): Block(\n    (fc): " FC "\n  )\n)\n", "tree.txt:1:3: the text starts inside a model"},
    {"Net(\n  (a): Block(\n    (fc): " FC "\n", "tree.txt:2:8: 'Block(' is never closed"},
    {"Net(\n  (a): Block(\n    (fc): " FC "\n  (b): ReLU()\n)\n",
     "tree.txt:4:3: the brackets do not"},
    {"Net(\n(fc): " FC "\n)\n(b): ReLU()\n)\n", "tree.txt:4:1: this module comes after"},
    {"Net(\n(fc): " FC "\n)\nstep 1\n)\n(b): ReLU()\n)\n", "tree.txt:6:1: this module comes after"},
    {"Net(\n(fc): " FC " (b): ReLU()\n)\n", "tree.txt:2:56: a module starts in the middle"},
    {"Net(\n(fc): " FC "\n...\n)\n", "tree.txt:3:1: modules were left out"},
    {"Net(\n(fc): " FC "\n(b): Block(...)\n)\n", "tree.txt:3:12: modules were left out"},
    {"Net(\n(fc): " FC "\n(fc): ReLU()\n)\n", "tree.txt:3:7: Net already has a 'fc'"},
    {"Net(\n(fc): " FC "\n(b): <function>\n)\n", "tree.txt:3:6: expected a class"},
    {"Net(\n(a.b): " FC "\n)\n", "tree.txt:2:1: a module's own name has no dot"},
    {"ModuleList(\n(0): " FC "\n(31): " FC "\n)\n", "tree.txt:3:1: expected entry (1)"},
    {"ModuleList(\n(0-3): 4 x ReLU()\n(3-4): 2 x ReLU()\n)\n", "tree.txt:3:1: expected entry (4)"},
    {"ModuleList(\n(0-3): 5 x " FC "\n)\n", "tree.txt:2:1: the range and the count"},
    {"ModuleList(\n(a): 2 x " FC "\n)\n", "tree.txt:2:1: the range and the count"},
    {"ModuleList(\n(0-9): 99999999999999999999 x ReLU()\n)\n", "tree.txt:2:1: a module may repeat"},
    {"ModuleList(\n(0-999): 1000 x ModuleList(\n(0-999): 1000 x ReLU()\n)\n)\n",
     "tree.txt:3:17: with its repeats written out"},
    {"Net(\n(fc): Linear(in_features=4)\n)\n",
     "tree.txt:2:7: this Linear has no valid 'out_features'"},
    {"Net(\n(fc): Linear(in_features=-4, out_features=2)\n)\n", "no valid 'in_features'"},
    {"Net(\n(fc): Linear(4, 99999999999999999999)\n)\n", "no valid 'out_features'"},
    {"Net(\n(fc): Linear(4, 2, bias=Maybe)\n)\n", "no valid 'bias'"},
    {"Net(\n(c): Conv1d(4, 6, kernel_size=(3,), groups=4)\n)\n", "no valid 'groups'"},
    {"Net(\n(c): Conv1d(4, 6, kernel_size=(1, 1, 1, 1, 1, 1, 1))\n)\n", "no valid 'kernel_size'"},
    {"Net(\n(r): LSTM(4, 6, num_layers=99999999)\n)\n", "no valid 'num_layers'"},
    {"Net(\n(d): Dropout(p=nan)\n)\n", "no valid 'p'"},
    {"Net(\n(fc): LazyLinear(in_features=0, out_features=2)\n)\n", "LazyLinear has no sizes yet"},
    {"Net(\n(q): Linear4bit(in_features=4, out_features=2)\n)\n",
     "2:6: this Linear4bit is quantised"},
    {"Net(\n(q): lora.Linear8bitLt(\n(a): " FC "\n)\n)\n", "lora.Linear8bitLt is quantised"},
    {"Net(\n(q): QuantLinear()\n)\n", "QuantLinear is quantised"},
    {"Net(\n(q): Linear(in_features=4, out_features=2, weight=AffineQuantizedTensor(a=1))\n)\n",
     "Linear is quantised"},
    {"Net(\n(n): LlamaRMSNorm()\n)\n", "tree.txt:2:6: this LlamaRMSNorm prints no size"},
    {"Net(\n(p): Parameter containing: [torch.float32]\n)\n", "tree.txt:2:1: expected a size"},
    {"Net(\n(p): Parameter containing: [torch.float32 of size 3xx]\n)\n", "2:51: expected up to 8"},
    {"Net(\n(a): ReLU()\n)\n", "the model has no parameters"},
};

SS_TEST_LOOP(tree_refuses_with_a_position, SS_COUNT(faults))
{
    ss_model *model = NULL;
    ss_error err;
    SS_ASSERT_FAILS(build_printed(arena, faults[row].text, "", &model, &err), SS_EINPUT, err,
                    faults[row].error);
}

SS_TEST_LOOP(tree_limits_depth, 2)
{
    ss_text text = {.arena = arena};
    size_t blocks = 62 + row;
    ss_text_printf(&text, "Net(\n");
    for (size_t i = 0; i < blocks; i++)
        ss_text_printf(&text, "(a): Block(\n");
    ss_text_printf(&text, "(fc): " FC "\n");
    for (size_t i = 0; i <= blocks; i++)
        ss_text_printf(&text, ")\n");
    ss_model *model = NULL;
    ss_error err;
    ss_status status = build_printed(arena, ss_text_string(&text), "", &model, &err);
    if (row)
        SS_ASSERT_FAILS(status, SS_EINPUT, err, "tree.txt:65:7: modules nest at most 64 deep");
    else
        SS_ASSERT_OK(status, err);
}

/* However the text is cut short, the result is an error and never a smaller model. */
SS_TEST(tree_refuses_every_truncation)
{
    ss_text whole =
        ss_test_read_file(arena, ss_test_source_path(arena, "tests/printed/llama-torch2.7.txt"));
    for (size_t length = 0; length < whole.length - strlen("\n"); length++) {
        ss_model *model = NULL;
        ss_error err;
        ss_arena *scratch = ss_arena_create();
        const char *text = ss_copy_string(scratch, whole.bytes, length);
        SS_ASSERT_FAILS(build_printed(scratch, text, "", &model, &err), SS_EINPUT, err,
                        "tree.txt:");
        ss_arena_free(scratch);
    }
}
