/* Flight Recorder dumps: those that PyTorch wrote over gloo, and NCCL's states, written here. */
#include "common/base/size.h"
#include "common/diagnose/pickle.h"
#include "tests/unit/diagnose/diagnosed.h"

static const struct {
    const char *name, *facts;
} recorded[] = {
    {"healthy", "unknown"},
    {"skipped",
     "hang 5; on 0-1, 3; all_reduce 100>100 by 0-1, 3; missing 2; culprits 2; bystanders 0-1, 3"},
    {"other-call", "collective_mismatch 21; on 0-2; barrier by 0; all_reduce 100>100 by 1-2; "
                   "culprits 0; bystanders 1-2"},
    {"two-groups", "hang 2; on 2; all_reduce 5>5 by 2; missing 3; culprits 3; bystanders 0-2"},
    {"fsdp2-pair", "collective_mismatch 13; on 0-1; all_gather 6432>12864 by 0; barrier by 1"},
    /* Every rank waits for another, and rank 3 alone is in the barrier. */
    {"fsdp2-hybrid",
     "hang 5; on 1; all_reduce 20544>20544 by 1; missing 3; culprits 3; bystanders 0-2"},
};

SS_TEST_LOOP(recorded_dumps_give_one_culprit_in_any_order, SS_COUNT(recorded))
{
    ss_strings paths =
        ss_test_glob(arena, ss_format(arena, "tests/diagnose/dumps/%s/*", recorded[row].name));
    uint64_t seed = row;
    for (int round = 0; round < 8; round++) {
        const char **other = &paths.at[ss_test_random(&seed, paths.count)];
        const char *moved = *other;
        *other = paths.at[0];
        paths.at[0] = moved;
        ss_evidence *evidence = NULL;
        ss_error err;
        SS_ASSERT_OK(ss_evidence_read(arena, &paths, &evidence, &err), err);
        ck_assert_str_eq(facts_of(arena, ss_diagnose(arena, evidence, 0)), recorded[row].facts);
    }
}

SS_TEST(a_dump_cut_off_anywhere_is_refused_and_adds_nothing)
{
    ss_text dump = ss_test_read_file(
        arena, ss_test_source_path(arena, "tests/diagnose/dumps/skipped/trace_rank_0"));
    ss_dumps dumps = {.arena = arena};
    ss_error err;
    for (size_t length = 1; length < dump.length; length++)
        SS_ASSERT_FAILS(ss_dumps_add(&dumps, 0, "a", dump.bytes, length, &err), SS_EINPUT, err,
                        "cut off");
    ck_assert(!dumps.ranks.count && !dumps.groups.count);
}

SS_TEST(only_plain_data_is_read)
{
    static const char code[] = "c\x93RbioPQ\x81\x82\x83\x84\x92";
    for (const char *opcode = code; *opcode; opcode++) {
        const char *pickle = ss_format(arena, "\x80\x02%cbuiltins\nprint\n.", *opcode);
        ss_dump_value root;
        ss_error err;
        SS_ASSERT_FAILS(ss_parse_pickle(arena, "a", pickle, strlen(pickle), &root, &err), SS_EINPUT,
                        err, "plain data only");
    }
}

SS_TEST(integers_keep_their_sign_and_width)
{
    static const char pickle[] =
        "\x80\x02(K\xFFM\x01\x02J\xFE\xFF\xFF\xFF\x8A\x05\x01\x01\x01\x01\x01\x8A\x01\x80t.";
    static const int64_t expected[] = {255, 513, -2, 0x0101010101, -128};
    ss_dump_value root;
    ss_error err;
    SS_ASSERT_OK(ss_parse_pickle(arena, "a", pickle, sizeof pickle - 1, &root, &err), err);
    ck_assert_uint_eq(root.items->count, SS_COUNT(expected));
    for (size_t i = 0; i < SS_COUNT(expected); i++)
        ck_assert_int_eq(root.items->at[i].integer, expected[i]);
}

/* Four characters a call: its group, number, kind and state. Group 0 is ranks 0-2, group 1 is 1-2.
 */
static const char *dump_of(ss_arena *arena, const char *calls)
{
    static const char kinds[] = "rRhbs";
    static const char *const fields[][3] = {{"all_reduce", "8", "Float"},
                                            {"all_reduce", "9", "Float"},
                                            {"all_reduce", "8", "Half"},
                                            {"broadcast", "8", "Float"},
                                            {"send 0->2", "8", "Float"}};
    ss_text text = {.arena = arena};
    ss_text_put(&text, "{\"pg_config\": {\"0\": {\"ranks\": \"[0, 1, 2]\"}, \"1\": {\"ranks\": "
                       "\"[1, 2]\"}}, \"entries\": [");
    for (const char *call = calls; *call; call += 4 + (call[4] == ' ')) {
        const char *const *field = fields[strchr(kinds, call[2]) - kinds];
        const char *state = call[3] == '>' ? "started" : "scheduled";
        ss_text_printf(&text,
                       "%s{\"process_group\": [\"%c\", \"\"], \"collective_seq_id\": %c, "
                       "\"profiling_name\": \"nccl:%s\", "
                       "\"input_sizes\": [[%s]], \"output_sizes\": [[%s]], \"input_dtypes\": "
                       "[\"%s\"], \"state\": \"%s\"}",
                       call == calls ? "" : ", ", call[0], call[1], field[0], field[1], field[1],
                       field[2], call[3] == '.' ? "completed" : state);
    }
    ss_text_put(&text, "]}");
    return ss_text_string(&text);
}

/* The states: `.` completed, `>` started, `?` scheduled. NULL is a rank without a dump. */
static const struct {
    const char *ranks[3], *facts;
} written[] = {
    {{"01r. 02R>", "01r. 02r>", "01r. 02r>"},
     "collective_mismatch 2; on 0-2; all_reduce 9>9 by 0; all_reduce 8>8 by 1-2; culprits 0; "
     "bystanders 1-2"},
    {{"01r>", "01h>", "01r>"},
     "collective_mismatch 1; on 0-2; all_reduce 8>8 by 0, 2; all_reduce 8>8 by 1; culprits 1; "
     "bystanders 0, 2"},
    {{"01r. 02r>", NULL, "01r. 02r>"},
     "hang 2; on 0, 2; all_reduce 8>8 by 0, 2; missing 1; culprits 1; bystanders 0, 2"},
    {{"01r>", "01r>", ""},
     "hang 1; on 0-1; all_reduce 8>8 by 0-1; missing 2; culprits 2; bystanders 0-1"},
    {{"01r. 02r>", "01r. 02r?", "01r. 02r>"},
     "hang 2; on 0-2; all_reduce 8>8 by 0-2; culprits 1; bystanders 0, 2"},
    /* A host that ran less far ahead of a stuck GPU is not to blame. */
    {{"01r. 02r> 03r?", "01r. 02r>", "01r. 02r> 03r?"}, "hang 2; on 0-2; all_reduce 8>8 by 0-2"},
    /* Rings that start at different numbers, and a dump that was taken earlier. */
    {{"05r. 06r. 07r>", "06r. 07r>", "04r. 05r. 06r."},
     "hang 7; on 0-1; all_reduce 8>8 by 0-1; missing 2; culprits 2; bystanders 0-1"},
    {{"01r. 02r.", "01r. 02r.", "01r."}, "unknown"},
    {{"01r.", NULL, "01r."}, "unknown"},
    /* Ranks 1 and 2 enter two groups in opposite orders. */
    {{"01r>", "01r>", "11r>"}, "hang 1; on 0-1; all_reduce 8>8 by 0-1; missing 2"},
    {{"01r. 01s>", "01r.", "01r."},
     "hang; on 0; send_recv 8>8 by 0; missing 2; culprits 2; bystanders 0"},
};

SS_TEST_LOOP(states_show_who_waits_for_whom, SS_COUNT(written))
{
    ss_evidence *evidence = ss_evidence_create(arena);
    for (uint32_t rank = 0; rank < SS_COUNT(written[row].ranks); rank++) {
        if (!written[row].ranks[rank])
            continue;
        const char *dump = dump_of(arena, written[row].ranks[rank]);
        ss_error err;
        SS_ASSERT_OK(ss_dumps_add(&evidence->dumps, rank, "a", dump, strlen(dump), &err), err);
    }
    ck_assert_str_eq(facts_of(arena, ss_diagnose(arena, evidence, 0)), written[row].facts);
}
