/* What a plan's file means. */
#include <math.h>

#include "common/base/size.h"
#include "common/plan/file/words.h"
#include "tests/unit/plan/plan_text.h"

#define FOUR_RANKS "shardsim_plan: 1\ncluster: {gpus_per_node: 4}\n"
#define ALL_RANKS_DO(ops) FOUR_RANKS "programs: [{ops: [" ops "]}]"

static const char *format_1(ss_arena *arena)
{
    ss_text text =
        ss_test_read_file(arena, ss_test_source_path(arena, "tests/unit/plan/format-1.json"));
    return ss_text_string(&text);
}

static const ss_op *first_op(const ss_plan *plan, size_t word)
{
    const ss_op *op = plan->programs.at[0].ops.at;
    while (ss_op_word(op) != word)
        op++;
    return op;
}

/* format-1.json is never edited: it stands for the files that users keep. */
SS_TEST(format_1_keeps_its_machine_and_tables)
{
    const ss_plan *plan = plan_from(format_1(arena));
    const ss_machine *machine = &plan->machine;
    ck_assert(machine->world_size == 4 && machine->ranks_per_node == 2);
    ck_assert_str_eq(machine->cluster.gpu->name, "A100-80GB");
    ck_assert(machine->cluster.gpu_memory == 40 * SS_GIB && machine->cluster.has_inter_node);
    ck_assert(machine->alloc_conf.max_split_bytes == 512 * SS_MIB);
    ck_assert_double_eq(machine->topology->host_rate, 15753846153.846153);
    ck_assert_double_eq(machine->profile->inside_node.all_gather.latency_seconds, 2.1e-05);
    ck_assert_str_eq(ss_ranks_describe(arena, &plan->runtime.profiled), "ranks 0, 2");
    const uint32_t *ranks = plan->comms.at[1].ranks;
    ck_assert(ranks[0] == 2 && ranks[1] == 0 && ranks[2] == 3 && ranks[3] == 1);
    ck_assert_str_eq(plan->origins.at[1].stack.at[1].file, "modèle.py");
    ck_assert_str_eq(plan->origins.at[2].unit, "");
    ck_assert_str_eq(plan->exceptions.at[0].message, "ValueError: two\nlines");
    ck_assert_ptr_eq(ss_plan_program(plan, 2), &plan->programs.at[1]);
}

SS_TEST(format_1_keeps_its_operations)
{
    const ss_plan *plan = plan_from(format_1(arena));
    const ss_op *gather = first_op(plan, SS_FIRST_CALL_WORD + SS_ALL_GATHER);
    ck_assert(gather->call.numel_in == 8 && gather->call.numel_out == 32 && gather->section == 3);
    ck_assert_uint_eq(gather->call.signature, UINT64_C(0xfedcba9876543210));
    ck_assert(gather[1].call.numel_out == 17 && gather[1].call.splits[2] == 7);
    ck_assert(gather[2].call.comm == 1 && gather[2].call.uneven && gather[2].call.numel_out == 7);
    ck_assert(gather[3].call.numel_in == 16 && gather[3].call.reduction == SS_AVG);
    const ss_op *send = first_op(plan, SS_FIRST_CALL_WORD + SS_SEND);
    ck_assert(send->call.grouped && !send[1].call.grouped && send->stream == 3);
    ck_assert(send->call.numel_out == 0 && send->buffers[1] == 0 && send[1].call.numel_in == 0);
    ck_assert(send[-1].call.numel_in == 3 && send[-1].call.splits[3] == 4);
    ck_assert_uint_eq(first_op(plan, SS_OP_ALLOC)[5].alloc.bytes, (UINT64_C(1) << 60) - 1);
    ck_assert_uint_eq(first_op(plan, SS_OP_FREE)->device, SS_HOST);
    ck_assert_double_eq(first_op(plan, SS_OP_SLEEP)->seconds, 0.1 + 0.2);
}

SS_TEST(format_1_is_written_as_it_was_read)
{
    ss_plan *streamed = NULL;
    ss_error err;
    const char *text = format_1(arena);
    ck_assert_str_eq(text_of(plan_from(text)), text);
    SS_ASSERT_OK(try_streamed_plan(text, strlen(text), &streamed, &err), err);
    ck_assert_str_eq(text_of(streamed), text);
}

SS_TEST(whatever_a_plan_can_hold_has_a_word)
{
    ss_plan_words words = ss_plan_file_words();
    const char *all[sizeof words / sizeof(const char *)];
    words.ops[SS_OP_CALL] = "named by its type";
    memcpy((void *)all, &words, sizeof words);
    for (size_t i = 0; i < SS_COUNT(all); i++)
        ck_assert_msg(all[i], "word %zu is missing", i);
}

SS_TEST(the_least_plan_has_its_defaults)
{
    const ss_plan *plan = plan_from("{shardsim_plan: 1, programs: [{ops: [barrier]}]}");
    ck_assert(plan->machine.world_size == 1 && plan->machine.cluster.timeout_seconds == 600);
    ck_assert(plan->streams.count == 1 && plan->origins.count == 1 && plan->sections.count == 1);
    ck_assert_str_eq(ss_comm_of(plan, plan->programs.at[0].ops.at)->name, "world");
    ck_assert_int_eq(ss_origin_of(plan, plan->programs.at[0].ops.at)->phase, SS_PHASE_SCRIPT);
}

SS_TEST(a_gemm_has_its_own_flops_and_bytes)
{
    const ss_plan *plan = plan_from(ALL_RANKS_DO("{op: compute, m: 2, n: 3, k: 5, batch: 7}"));
    const ss_op *op = plan->programs.at[0].ops.at;
    ck_assert(op->work.flops == 420 && op->work.work == SS_WORK_GEMM);
    ck_assert_uint_eq(op->work.bytes, (6 + 10 + 15) * UINT64_C(7) * 4);
}

SS_TEST(programs_go_by_lowest_rank_and_one_takes_the_rest)
{
    const ss_plan *plan = plan_from(
        FOUR_RANKS "programs: [{ranks: 3, ops: []}, {ops: [synchronize]}, {ranks: [1], ops: []}]");
    ck_assert_str_eq(ss_ranks_describe(arena, &plan->programs.at[0].ranks), "ranks 0, 2");
    ck_assert_uint_eq(ss_plan_program(plan, 2)->ops.count, 1);
    ck_assert(plan->programs.at[1].rank == 1 && plan->programs.at[2].rank == 3);
}

SS_TEST(tables_may_follow_the_programs_that_use_them)
{
    const char *text = "{\"programs\": [{\"ops\": [{\"op\": \"barrier\", \"origin\": {\"label\": "
                       "\"own\"}}, {\"op\": \"barrier\", \"origin\": 1, \"stream\": \"b\"}]}], "
                       "\"origins\": [{}, {\"label\": \"listed\"}], \"shardsim_plan\": 1, "
                       "\"streams\": [\"a\", \"b\"]}";
    ss_plan *plan = NULL;
    ss_error err;
    SS_ASSERT_OK(try_streamed_plan(text, strlen(text), &plan, &err), err);
    const ss_op *ops = plan->programs.at[0].ops.at;
    ck_assert_str_eq(ss_origin_of(plan, &ops[0])->label, "own");
    ck_assert_str_eq(ss_origin_of(plan, &ops[1])->label, "listed");
    ck_assert_uint_eq(ops[1].stream, 1);
}

SS_TEST(a_loop_may_replace_a_buffer_by_its_like)
{
    const ss_plan *plan = plan_from(
        ALL_RANKS_DO("{op: alloc, buffer: 1000, bytes: 1KiB}, {op: loop, repeat: 2}, "
                     "{op: free, buffer: 1000}, {op: alloc, buffer: 1000, bytes: 1024}, end_loop"));
    ck_assert_uint_eq(plan->programs.at[0].buffer_count, 1);
}

/* About one in two thousand would come back changed by way of a long double. */
SS_TEST(times_come_back_exactly)
{
    enum { SLEEPS = 20000 };
    ss_plan plan = *plan_from(ALL_RANKS_DO("{op: sleep, seconds: 0}"));
    ss_program *program = &plan.programs.at[0];
    ss_op sleep = program->ops.at[0];
    uint64_t seed = 1;
    while (program->ops.count < SLEEPS) {
        sleep.seconds = sqrt((double)ss_test_random(&seed, UINT32_MAX)) / 1000;
        SS_PUSH(arena, program->ops, sleep);
    }
    const ss_op *read = plan_from(text_of(&plan))->programs.at[0].ops.at;
    size_t changed = 0;
    for (size_t i = 0; i < SLEEPS; i++)
        changed += read[i].seconds != program->ops.at[i].seconds;
    ck_assert_uint_eq(changed, 0);
}

static const struct {
    const char *text;
    bool is_plan;
} beginnings[] = {
    {"shardsim_plan: 1", true},
    {"\xEF\xBB\xBF# a plan\r\ntitle: x\r\n'shardsim_plan' : 2", true},
    {"{\"title\": \"#1\", \"shardsim_plan\": 1, \"programs\": [{", true},
    {"# shardsim_plan: 1\nmodel: {}", false},
    {"# as in {title: x, shardsim_plan: 1}", false},
    {"title: no shardsim_plan: 1", false},
    {"model: {config: shardsim_plan}", false},
    {"", false},
};

SS_TEST_LOOP(a_plan_is_known_by_its_key, SS_COUNT(beginnings))
{
    const char *text = beginnings[row].text;
    ck_assert(ss_is_plan_file(ss_test_write_file(arena, "file", text, strlen(text))) ==
              beginnings[row].is_plan);
}

SS_TEST(a_long_file_may_have_its_format_last)
{
    enum { OPS = 150000 };
    ss_text text = {.arena = arena};
    ss_text_put(&text, "\xEF\xBB\xBF{\"programs\": [{\"ops\": [\"barrier\"");
    for (int i = 1; i < OPS; i++)
        ss_text_put(&text, ",\r\n\"synchronize\"");
    ss_text_put(&text, "]}], \"shardsim_plan\": 1}");
    const char *path = ss_test_write_file(arena, "long", text.bytes, text.length);
    ss_plan *plan = NULL;
    ss_error err;
    ck_assert(ss_is_plan_file(path));
    SS_ASSERT_OK(ss_plan_read(arena, path, &plan, &err), err);
    ck_assert_uint_eq(plan->programs.at[0].ops.count, OPS);
}
