/* What is wrong with a plan's file is said, with its place. */
#include <unistd.h>

#include "common/base/limits.h"
#include "common/base/size.h"
#include "tests/unit/plan/plan_text.h"

#define HEAD                                                                                       \
    "shardsim_plan: 1\n"                                                                           \
    "cluster: {gpus_per_node: 4}\n"                                                                \
    "comms: [{name: pairs, members: 0-1, offsets: [0, 2]}, {name: low, members: 0-2}]\n"           \
    "streams: [default, side, twice, twice]\n"                                                     \
    "sections: [{name: one}, {name: two}]\n"
#define ALLOC "{op: alloc, buffer: x, bytes: 16}\n"
#define FREE "{op: free, buffer: x}\n"
#define LOOP "{op: loop, repeat: 2}\n"

typedef struct refusal {
    const char *text, *message;
} refusal;

/* One operation a line; the last is the one refused. */
static const refusal bad_ops[] = {
    {"{op: allreduce}", "did you mean 'all_reduce'"},
    {"{numel: 1}", "must be a map with the key op"},
    {"alloc", "buffer is missing"},
    {"all_reduce", "numel is missing"},
    {"{op: all_reduce, numle: 1}", "all_reduce has no key numle here; write numel"},
    {"{op: all_reduce, numel: 1, root: 0}", "has no key root"},
    {"{op: all_reduce, numel: -1}", "whole number"},
    {"{op: all_reduce, numel: 1, dtype: none}", "needs one"},
    {"{op: all_reduce, numel: 1, reduction: xor}", "one of: sum"},
    {"{op: all_gather, numel: 72057594037927936}", "2^56 elements"},
    {"{op: barrier, comm: pair}", "comms has no such entry"},
    {"{op: barrier, comm: 2}", "from 0 to 1"},
    {"{op: barrier, comm: low}", "rank 3 makes this call, but is no member of low"},
    {"{op: barrier, stream: 4}", "from 0 to 3"},
    {"{op: barrier, stream: twice}", "several streams have this name"},
    {"{op: barrier, origin: 1}", "from 0 to 0"},
    {"{op: barrier, origin: {stack: [{file: a.py}]}}", "line is missing"},
    {"{op: barrier, device: 1}", "a GPU of the rank's own from 0 to 0"},
    {"{op: raise, exception: 0}", "exceptions has no such entry"},
    {"{op: open, serves: 2}", "from 0 to 1"},
    {"{op: send, numel: 1}", "peer is missing"},
    {"{op: send, comm: pairs, peer: 2, numel: 1}", "from 0 to 1"},
    {"{op: broadcast, root: 4, numel: 1}", "from 0 to 3"},
    {"{op: all_to_all, numel: 6}", "multiple of the 4 members"},
    {"{op: all_to_all, comm: pairs, input_splits: [1, 1]}", "output_splits is missing"},
    {"{op: all_to_all, input_splits: [1, 1], output_splits: [1, 1]}", "each of the 4 members"},
    {"{op: all_to_all, comm: pairs, numel: 2, input_splits: [1, 1], output_splits: [1, 1]}",
     "numel follows from the splits"},
    {"{op: all_gather, comm: pairs, numel: 1, splits: [1, 2]}", "member 1 gives 1 elements"},
    {"{op: all_gather, numel: 5, total: 4}", "from 5 to"},
    {ALLOC "{op: all_to_all, numel: 4, input: x, output: x}", "cannot be in place"},
    {ALLOC "{op: all_gather, numel: 2, output: x}", "needs 32 bytes of buffer x, which has 16"},
    {ALLOC "{op: send, peer: 0, numel: 5, input: x}", "needs 20 bytes"},
    {ALLOC "{op: all_reduce, numel: 1, input: [x, x]}", "single piece of text"},
    {ALLOC "{op: compute, bytes: 1, input: [x, x, x, x]}", "limit of 3 entries"},
    {ALLOC ALLOC, "buffer x is already allocated"},
    {ALLOC FREE FREE, "buffer x is not allocated"},
    {ALLOC FREE "{op: copy, input: x, bytes: 1}", "buffer x is not allocated"},
    {ALLOC "{op: free, buffer: x, device: host}", "on another device"},
    {"{op: alloc, buffer: x, bytes: 2e18}", "up to 2^60 bytes"},
    {"{op: alloc, buffer: x, bytes: 8e15, device: host}\n"
     "{op: alloc, buffer: y, bytes: 8e15, device: host}",
     "2^53 bytes"},
    {"{op: compute, flops: 1e12}", "bytes is missing"},
    {"{op: compute, m: 1, n: 1}", "a GEMM needs m, n, k"},
    {"{op: compute, m: 4e9, n: 4e9, k: 4e9}", "2^60 bytes"},
    {"{op: compute, bytes: 1, flops: NaN}", "must be a number"},
    {"{op: sleep, seconds: -1}", "must be a number from 0"},
    {"{op: sleep, seconds: .inf}", "must be a number from 0"},
    {"{op: barrier, section: two}\n{op: barrier, section: one}", "section 0 follows section 1"},
    {LOOP "{op: barrier, section: two}", "changes inside the loop of line 8"},
    {"{op: loop, repeat: 0}", "from 1 to"},
    {LOOP, "this loop never ends"},
    {"end_loop", "has no loop before it"},
    {LOOP LOOP LOOP LOOP LOOP, "deeper than the limit of 4"},
    {LOOP ALLOC "end_loop", "does not leave buffer x as it found it"},
    {ALLOC LOOP FREE "end_loop", "does not leave buffer x"},
    {ALLOC LOOP FREE "{op: alloc, buffer: x, bytes: 8}\nend_loop", "does not leave buffer x"},
    {LOOP ALLOC LOOP FREE ALLOC "end_loop\nend_loop", "the loop of line 8 does not leave"},
    {"group_start", "this group never ends"},
    {"group_end", "has no group_start"},
    {"group_start\ngroup_start", "is still open"},
    {"group_start\nsynchronize", "may hold only calls"},
    {"group_start\nbarrier\n{op: barrier, stream: side}", "must share a stream"},
};

SS_TEST_LOOP(an_unsound_operation_is_refused_on_its_line, SS_COUNT(bad_ops))
{
    ss_text text = {.arena = arena};
    unsigned line = 7;
    ss_text_put(&text, HEAD "programs:\n- ops:\n");
    for (const char *op = bad_ops[row].text; *op; line++) {
        int length = (int)strcspn(op, "\n");
        ss_text_printf(&text, "  - %.*s\n", length, op);
        op += length + (op[length] == '\n');
    }
    ss_plan *plan = NULL;
    ss_error err;
    SS_ASSERT_FAILS(try_plan(text.bytes, &plan, &err), SS_EINPUT, err, bad_ops[row].message);
    SS_ASSERT_CONTAINS(err.message, ss_format(arena, "plan.yaml:%u:", line));
}

#define V1 "shardsim_plan: 1\n"
#define IDLE "\nprograms: [{ops: []}]"
#define OF_FOUR V1 "cluster: {gpus_per_node: 4}\n"
#define MOST "{op: loop, repeat: 1e9}, "

static const refusal bad_plans[] = {
    {"model: {}", ":1:1: this is not a plan"},
    {"shardsim_plan: 2\nnovelty: 1\norigins: [{novelty: 1}]", ":1:16: this plan has format 2"},
    {V1, "programs is missing"},
    {V1 "stream: [a]" IDLE, ":2:1: a plan has no key stream here; write streams"},
    {V1 "streams: a" IDLE, ":2:10: streams is 'a'; it must be a list"},
    {V1 "origins: {label: a}" IDLE, ":2:10: origins is a map"},
    {V1 "cluster: {gpu: H1000}" IDLE, ":2:16: gpu is 'H1000'"},
    {V1 "cluster: {gpus_per_node: 1024, nodes: 1025}" IDLE, "from 1 to 1024"},
    {V1 "cluster: {gpus_per_node: 3, gpus_per_rank: 2}" IDLE, "must divide"},
    {V1 "cluster: {timeout: 0}" IDLE, "above 0"},
    {V1 "cluster: {topology: node.xml}" IDLE, "topology must be a map"},
    {V1 "cluster: {profile: {gpu: H100}}" IDLE, "not a profile"},
    {V1 "runtime: {profiled: 0}" IDLE, "add `profiler: true`"},
    {OF_FOUR "comms: [{name: a, members: 0-4}]" IDLE, ":3:28: members is '0-4'"},
    {OF_FOUR "comms: [{name: a, members: []}]" IDLE, "must name ranks"},
    {OF_FOUR "comms: [{name: a, members: \"0-3:0\"}]" IDLE, "must name ranks"},
    {OF_FOUR "comms: [{name: a, members: [1, 1]}]" IDLE, ":3:9: communicator a: it holds rank 1"},
    {OF_FOUR "comms: [{name: a, members: 0-1, offsets: 0-1}]" IDLE, "holds rank 1 twice"},
    {OF_FOUR "comms: [{name: a, members: 0-1, offsets: 3}]" IDLE, "holds rank 4"},
    {OF_FOUR "programs: []", ":3:1: rank 0 has no program"},
    {OF_FOUR "programs: [{ranks: 0-2, ops: []}]", "rank 3 has no program"},
    {OF_FOUR "programs: [{ranks: 0-3}]", "ops is missing"},
    {OF_FOUR "programs:\n- {ranks: 0-2, ops: []}\n- {ranks: 2-3, ops: []}",
     ":5:11: rank 2 already has the program of line 4"},
    {OF_FOUR "programs: [{ops: []}, {ops: []}]", "only one program"},
    {OF_FOUR "programs: [{ranks: 0-3, ops: []}, {ops: []}]", "no rank remains"},
    {OF_FOUR "programs:\n- {ranks: 0, ops: [group_start]}\n- {ops: []}",
     ":4:20: this group never ends"},
    {V1 "programs: [{ops: [" MOST MOST MOST "barrier, end_loop, end_loop, end_loop]}]",
     "2^62 operations"},
};

SS_TEST_LOOP(an_unsound_plan_is_refused, SS_COUNT(bad_plans))
{
    ss_plan *plan = NULL;
    ss_error err;
    SS_ASSERT_FAILS(try_plan(bad_plans[row].text, &plan, &err), SS_EINPUT, err,
                    bad_plans[row].message);
    ck_assert(ss_starts_with(err.message, "plan.yaml:"));
}

SS_TEST(no_part_of_a_saved_plan_passes_for_the_whole)
{
    const char *text = text_of(plan_from(HEAD "programs: [{ops: [barrier, barrier]}]"));
    for (size_t length = 1; length < strlen(text) - strlen("\n"); length++) {
        ss_plan *plan = NULL;
        ss_error err;
        SS_ASSERT_FAILS(try_streamed_plan(text, length, &plan, &err), SS_EINPUT, err, "plan.yaml:");
        SS_ASSERT_FAILS(try_plan(ss_copy_string(arena, text, length), &plan, &err), SS_EINPUT, err,
                        "plan.yaml:");
    }
}

SS_TEST(an_oversized_file_is_not_read)
{
    const char *path = ss_test_write_file(arena, "plan.json", "{\"shardsim_plan\": 1", 19);
    ss_plan *plan = NULL;
    ss_error err;
    ck_assert_int_eq(truncate(path, (off_t)(SS_MAX_PLAN_MIB * SS_MIB + 1)), 0);
    SS_ASSERT_FAILS(ss_plan_read(arena, path, &plan, &err), SS_EINPUT, err, "limit of 1024 MiB");
    ck_assert_int_eq(truncate(path, (off_t)(SS_MAX_PLAN_MIB * SS_MIB)), 0);
    SS_ASSERT_FAILS(ss_plan_read(arena, path, &plan, &err), SS_EINPUT, err,
                    "plan.json:1:20: a NUL");
}
