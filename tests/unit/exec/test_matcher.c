/* Calls pair up by their order in a group, and by nothing else. */
#include "tests/unit/exec/small_job.h"
#include "tests/unit/job/scenario.h"

#define UNEVEN                                                                                     \
    "parallel.use_orig_params=true\nparallel.wrap=null\nprogram=[step, save_optimizer]\n"          \
    "model.trainable=['*.layers.1.*']\n"
#define SKIPS_A_LAYER "program=[eval: {skip: {modules: model.layers.0, ranks: 3}}]\n"

static const struct {
    const char *settings;
    ss_match_status status;
    uint64_t seq;
    const char *last_callers, *absent;
} cases[] = {
    /* Equal calls meet, even from different actions. */
    {"program=[barrier: {ranks: 0}, barrier: {ranks: 1-3}]"},
    {"program=[all_reduce: {numel: 2, repeat: 9, ranks: 0-1},"
     " all_reduce: {numel: 2, repeat: 4, ranks: 2-3}, all_reduce: {numel: 2, repeat: 5, ranks: "
     "2-3}]"},
    {"program=[barrier, barrier: {ranks: 0}, all_reduce: {ranks: 1-3}]", SS_MATCH_MISMATCH, 2,
     "ranks 1-3"},
    {"program=[all_reduce: {numel: 2, ranks: 0-2}, all_reduce: {numel: 3, ranks: 3}]",
     SS_MATCH_MISMATCH, 1, "rank 3"},
    {"program=[barrier: {repeat: 1000}, barrier: {ranks: 1-2}]", SS_MATCH_HANG, 1001, "ranks 1-2",
     "ranks 0, 3"},
    /* Rank 3 gathers layer 1 where the others gather layer 0, and then has none left. */
    {SKIPS_A_LAYER, SS_MATCH_HANG, 3, "ranks 0-2", "rank 3"},
    /* Without gradients a shard group needs no other; its partner is enough to stall a rank. */
    {HYBRID "program=[eval: {ranks: 0-1}]"},
    {HYBRID "program=[eval: {ranks: 0-2}]", SS_MATCH_HANG, 1, "rank 2", "rank 3"},
    {HYBRID "program=[step: {ranks: 0-1}]", SS_MATCH_HANG, 1, "rank 0", "rank 2"},
    /* Rank 0 waits for 2, 2 for 3, and 3 for 0. It is 3 that left a step out. */
    {HYBRID "program=[step: {ranks: 0-2}, barrier]", SS_MATCH_HANG, 1, "rank 2", "rank 3"},
    /* Groups are timed apart: ranks 0 and 3 are 1,000 s apart, but never meet. */
    {HYBRID "program=[wait: {seconds: 500, ranks: 0-2}, wait: {seconds: 500, ranks: 0}, eval]"},
    /* A late rank is waited for, up to the timeout. */
    {"program=[wait: {seconds: 599, ranks: 2}, barrier]"},
    {"program=[barrier, wait: {seconds: 601, ranks: 2}, barrier]", SS_MATCH_TIMEOUT, 2, "rank 2"},
    {"program=[wait: {seconds: 1e7}, barrier]"},
    /* Uneven inputs of a gather bother only the old debug checker. */
    {UNEVEN "torch=2.1.2"},
    {UNEVEN "torch=2.7.1\nenv.debug=detail"},
    {UNEVEN "torch=2.1.2\nenv.debug=detail", SS_MATCH_UNEVEN},
};

static const char *ranks_of_all(const ss_callers *callers)
{
    ss_ranks ranks = {0};
    SS_EACH (caller, *callers)
        ss_ranks_merge(ss_test_arena(), &ranks, &caller->ranks);
    return ranks_of(&ranks);
}

SS_TEST_LOOP(calls_are_matched_by_their_order, SS_COUNT(cases))
{
    const ss_collective_failure *stall = &small_job(cases[row].settings)->predicted->stall;
    ck_assert_int_eq(stall->status, cases[row].status);
    if (cases[row].seq) {
        ck_assert_uint_eq(stall->seq, cases[row].seq);
        ck_assert_str_eq(ranks_of(&stall->callers.at[stall->callers.count - 1].ranks),
                         cases[row].last_callers);
    }
    if (cases[row].absent)
        ck_assert_str_eq(ranks_of_all(&stall->absent), cases[row].absent);
}

SS_TEST(equal_calls_on_different_units_go_through_crossed)
{
    const ss_outcome *predicted = small_job(SKIPS_A_LAYER)->predicted;
    ck_assert_int_eq(predicted->crossing.status, SS_MATCH_CROSSED);
    ck_assert_uint_eq(predicted->crossing.seq, 2);
    ck_assert_uint_eq(predicted->calls, 2);
}

static ss_status take_only_matched_calls(ss_backend *backend, const ss_transfer *transfer,
                                         ss_error *err)
{
    for (uint32_t i = 0; i < transfer->member_count; i++) {
        const ss_op *op = transfer->members[i].op;
        ck_assert_int_eq(op->call.type, transfer->op->call.type);
        ck_assert_uint_eq(op->call.numel_out, transfer->op->call.numel_out);
        ck_assert_uint_eq(op->call.signature, transfer->op->call.signature);
    }
    ck_assert_uint_eq(transfer->member_count % 2, 0); /* whole groups */
    return ss_sim_backend.call(backend, transfer, err);
}

SS_TEST_LOOP(a_run_ends_before_a_backend_gets_unmatched_calls, SS_COUNT(cases))
{
    ss_backend_ops strict = ss_sim_backend;
    strict.call = take_only_matched_calls;
    const ss_result *result = small_job(cases[row].settings);
    const ss_outcome *ran = run_on(&strict, result, SS_DEFAULT_PAYLOAD_LIMIT);
    ck_assert_int_eq(ran->payload->verification, cases[row].status ? SS_UNVERIFIED : SS_VERIFIED);
    ck_assert_uint_le(ran->calls, result->predicted->calls);
}
