/* A sequence that leaves rounds out, against the program with every loop unrolled. */
#include "common/diagnose/call_sequence.h"
#include "common/plan/cursor.h"
#include "tests/unit/harness.h"

enum { PROGRAMS = 200, MOST_REPEAT = 9, MOST_CONTEXT = 6 };

static ss_program random_program(ss_arena *arena, uint64_t *seed)
{
    ss_program program = {0};
    unsigned depth = 0;
    for (int i = 0; i < 14 || depth; i++) {
        uint64_t choice = i < 14 ? ss_test_random(seed, 5) : 1;
        ss_op op = {.kind = SS_OP_CALL, .call.comm = (uint16_t)(choice == 2)};
        if (choice == 0 && depth < 3) {
            op = (ss_op){.kind = SS_OP_LOOP, .repeat = 1 + ss_test_random(seed, MOST_REPEAT)};
            depth++;
        } else if (choice == 1 && depth) {
            op = (ss_op){.kind = SS_OP_END_LOOP};
            depth--;
        }
        SS_PUSH(arena, program.ops, op);
    }
    return program;
}

static ss_call_sequence unrolled(ss_arena *arena, const ss_program *program)
{
    ss_call_sequence all = {0};
    ss_cursor cursor = {.program = program};
    for (const ss_op *op = NULL; (op = ss_cursor_next(&cursor));) {
        uint64_t seq = all.count + 1;
        if (op->call.comm == 0)
            SS_PUSH(arena, all, (ss_numbered_call){op, seq});
    }
    return all;
}

SS_TEST(any_number_keeps_its_call_and_the_calls_before_it)
{
    for (uint64_t row = 0; row < PROGRAMS; row++) {
        uint64_t seed = row;
        ss_program program = random_program(arena, &seed);
        ss_call_sequence all = unrolled(arena, &program);
        if (!all.count)
            continue;
        uint64_t wanted = 1 + ss_test_random(&seed, all.count);
        size_t context = ss_test_random(&seed, MOST_CONTEXT);
        ss_call_sequence some = ss_list_calls(arena, &program, 0, context, wanted);
        bool has_wanted = false;
        for (size_t i = 0; i < some.count; i++) {
            uint64_t seq = some.at[i].seq;
            has_wanted |= seq == wanted;
            for (size_t back = 0; back <= context && back < seq; back++)
                ck_assert_msg(back <= i && some.at[i - back].op == all.at[seq - 1 - back].op,
                              "seed %ju, number %ju", (uintmax_t)row, (uintmax_t)seq);
        }
        ck_assert_msg(has_wanted, "seed %ju", (uintmax_t)row);
    }
}

SS_TEST(a_long_loop_is_not_unrolled)
{
    ss_op ops[] = {{.kind = SS_OP_LOOP, .repeat = 1000000000},
                   {.kind = SS_OP_CALL},
                   {.kind = SS_OP_END_LOOP},
                   {.kind = SS_OP_CALL}};
    ss_program program = {.ops = {ops, SS_COUNT(ops), 0}};
    ss_call_sequence calls = ss_list_calls(arena, &program, 0, 0, 777777);
    ck_assert_uint_eq(calls.count, 4);
    ck_assert_uint_eq(calls.at[2].seq, 777777);
    ck_assert_uint_eq(calls.at[3].seq, 1000000001);
}
