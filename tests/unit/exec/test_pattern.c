/* The pattern payload: right calls pass, and a backend that gets one wrong is noticed. */
#include "common/base/indices.h"
#include "common/base/size.h"
#include "common/payload/kernel.h"
#include "common/payload/pattern_format.h"
#include "common/payload/reduce.h"
#include "common/payload/run.h"
#include "sim/sim.h"
#include "tests/unit/harness.h"

/* Two instances of a communicator, [4 2 0] and [5 3 1], and a rank outside both. */
#define WORLD 7
#define MEMBERS 3
#define ROOT 1
#define ROUNDS 2

typedef struct call_kind {
    ss_collective type;
    ss_dtype dtype;
    ss_reduction reduction;
    uint64_t part; /* elements */
} call_kind;

/* Part (0, 1) is empty. */
static uint64_t split(call_kind kind, uint32_t from, uint32_t to)
{
    return from == 0 && to == 1 ? 0 : kind.part * (1 + from + 2 * to);
}

static void give_splits(call_kind kind, uint32_t index, ss_call *call)
{
    uint64_t *splits = SS_NEW(ss_test_arena(), uint64_t, 2 * (size_t)MEMBERS);
    call->numel_in = call->numel_out = 0;
    for (uint32_t peer = 0; peer < MEMBERS; peer++) {
        call->numel_in += splits[peer] = split(kind, index, peer);
        call->numel_out += splits[MEMBERS + peer] = split(kind, peer, index);
    }
    call->splits = splits;
}

/* SS_SEND stands for a send from member 0 to the root, and SS_RECV for one from the root to itself.
 */
static void add_calls(ss_program *program, call_kind kind, uint32_t index)
{
    ss_op op = {.kind = SS_OP_CALL, .dtype = kind.dtype};
    ss_clear_indices(op.buffers, SS_OP_BUFFERS);
    op.call = (ss_call){kind.part, kind.part, .type = kind.type, .reduction = kind.reduction};
    op.call.numel_in *= kind.type == SS_REDUCE_SCATTER ? MEMBERS : 1;
    op.call.numel_out *= kind.type == SS_ALL_GATHER ? MEMBERS : 1;
    op.call.peer = ss_has_root(kind.type) ? ROOT : 0;
    if (kind.type == SS_ALL_TO_ALL)
        give_splits(kind, index, &op.call);
    if (!ss_is_p2p(kind.type)) {
        SS_PUSH(ss_test_arena(), program->ops, op);
        return;
    }
    uint32_t sender = kind.type == SS_SEND ? 0 : ROOT;
    op.call =
        (ss_call){.numel_in = kind.part, .type = SS_SEND, .peer = ROOT, .grouped = sender == ROOT};
    if (index == sender)
        SS_PUSH(ss_test_arena(), program->ops, op);
    op.call = (ss_call){.numel_out = kind.part, .type = SS_RECV, .peer = sender};
    if (index == ROOT)
        SS_PUSH(ss_test_arena(), program->ops, op);
}

static void add_program(ss_plan *plan, uint32_t first, uint32_t last, call_kind kind)
{
    ss_program program = {.rank = first};
    ss_ranks_add(ss_test_arena(), &program.ranks, first, last);
    for (int round = 0; round < ROUNDS && ss_comm_holds(plan->comms.at, first); round++)
        add_calls(&program, kind, ss_comm_index(plan->comms.at, first));
    SS_PUSH(ss_test_arena(), plan->programs, program);
}

static ss_plan *plan_of(call_kind kind)
{
    ss_arena *arena = ss_test_arena();
    ss_error err;
    ss_plan *plan = SS_NEW(arena, ss_plan, 1);
    const ss_gpu *gpu = ss_gpu_find("H100");
    ss_cluster cluster = {gpu,
                          1,
                          WORLD,
                          1,
                          gpu->capacity,
                          .intra_node = gpu->link_bytes_per_s,
                          .timeout_seconds = SS_MAX_SECONDS};
    SS_ASSERT_OK(ss_machine_load(arena, &cluster, (ss_alloc_conf){0}, &plan->machine, &err), err);
    ss_comm comm = {.name = "odd"};
    SS_PUSH(arena, comm.members, (ss_rank_run){4, MEMBERS, -2});
    SS_PUSH(arena, comm.offsets, (ss_rank_run){0, 2, 1});
    SS_ASSERT_OK(ss_comm_expand(arena, &comm, WORLD, &err), err);
    SS_PUSH(arena, plan->comms, comm);
    SS_PUSH(arena, plan->streams, "default");
    SS_PUSH(arena, plan->origins, (ss_origin){.label = "a test"});
    SS_PUSH(arena, plan->sections, (ss_section){SS_SECTION_OTHER, "all"});
    for (uint32_t rank = 0; rank < WORLD; rank += 2)
        add_program(plan, rank, (uint32_t)ss_min(rank + 1, WORLD - 1), kind);
    return plan;
}

static const ss_payload_result *run_plan(ss_plan *plan, const ss_backend_ops *backend,
                                         ss_payload_options payload)
{
    ss_arena *arena = ss_test_arena();
    ss_error err;
    ss_outcome *outcome = NULL;
    SS_ASSERT_OK(ss_plan_find_classes(arena, plan, &err), err);
    SS_ASSERT_OK(ss_predict(arena, plan, NULL, &outcome, &err), err);
    ck_assert_int_eq(outcome->stall.status, SS_MATCH_OK);
    ss_run_options options = {.peers = ss_peers_alone(), .predicted = outcome};
    SS_ASSERT_OK(ss_run_with_payload(arena, plan, backend, &options, &payload, &outcome, &err),
                 err);
    ck_assert(outcome->payload->is_pattern);
    return outcome->payload;
}

static const ss_payload_result *verified(ss_plan *plan, uint64_t limit)
{
    const ss_payload_result *payload =
        run_plan(plan, &ss_sim_backend, (ss_payload_options){limit, .verifies = true});
    ck_assert_msg(payload->verification == SS_VERIFIED, "%s",
                  payload->problem ? payload->problem : "the payload was not checked");
    return payload;
}

SS_TEST_LOOP(every_call_passes_in_every_dtype_and_reduction, SS_COLLECTIVE_COUNT)
{
    /* Parts that cross from one member of an instance to another. */
    static const uint64_t parts_moved[SS_COLLECTIVE_COUNT] = {
        [SS_ALL_GATHER] = 6, [SS_REDUCE_SCATTER] = 6, [SS_ALL_REDUCE] = 4, [SS_BROADCAST] = 2,
        [SS_REDUCE] = 2,     [SS_ALL_TO_ALL] = 21,    [SS_SEND] = 1};
    ss_collective type = (ss_collective)row;
    for (ss_dtype dtype = SS_FP32; dtype < SS_DTYPE_COUNT; dtype++) {
        for (ss_reduction r = 0; r < (ss_reduces(type) ? SS_REDUCTION_COUNT : 1); r++) {
            const ss_payload_result *payload =
                verified(plan_of((call_kind){type, dtype, r, 101}), SS_MIB);
            ck_assert_uint_eq(payload->stride, 1);
            ck_assert_uint_eq(payload->bytes_moved,
                              parts_moved[type] * 101 * ss_dtype_bytes(dtype) * 2 * ROUNDS);
        }
    }
}

static uint64_t bytes_mapped;

static ss_status count_mapped(ss_backend *backend, uint32_t local, uint8_t device, uint64_t address,
                              uint64_t bytes, void **data_out, ss_error *err)
{
    bytes_mapped += bytes;
    return ss_sim_backend.map(backend, local, device, address, bytes, data_out, err);
}

SS_TEST_LOOP(terabytes_are_sampled_within_the_limit, SS_RECV + 1)
{
    ss_backend_ops backend = ss_sim_backend;
    backend.map = count_mapped;
    bytes_mapped = 0;
    const ss_payload_result *payload =
        run_plan(plan_of((call_kind){(ss_collective)row, SS_BF16, SS_SUM, SS_TIB + 1}), &backend,
                 (ss_payload_options){64 * SS_KIB, .verifies = true});
    ck_assert_int_eq(payload->verification, SS_VERIFIED);
    ck_assert_uint_gt(payload->stride, 1000000);
    ck_assert_uint_gt(bytes_mapped, 8 * SS_KIB);
    ck_assert_uint_le(bytes_mapped, 64 * SS_KIB);
}

SS_TEST_LOOP(an_uneven_gather_passes_with_and_without_splits, 4)
{
    static const uint64_t splits[MEMBERS] = {700, 0, 301};
    ss_plan *plan = plan_of((call_kind){SS_ALL_GATHER, SS_FP16});
    SS_EACH (program, plan->programs) {
        SS_EACH (op, program->ops) {
            op->call.uneven = true;
            op->call.numel_in = splits[ss_comm_index(plan->comms.at, program->rank)];
            op->call.numel_out = 1001;
            op->call.splits = row % 2 ? splits : NULL;
        }
    }
    const ss_payload_result *payload = verified(plan, row < 2 ? SS_MIB : SS_KIB);
    if (row < 2)
        ck_assert_uint_eq(payload->bytes_moved, UINT64_C(1001) * 2 * (MEMBERS - 1) * 2 * ROUNDS);
    else
        ck_assert_uint_gt(payload->stride, 1);
}

SS_TEST(the_digest_is_of_what_arrived_whether_or_not_it_is_checked)
{
    call_kind kind = {SS_ALL_REDUCE, SS_FP32, SS_SUM, 50};
    const ss_payload_result *unchecked =
        run_plan(plan_of(kind), &ss_sim_backend, (ss_payload_options){SS_MIB});
    ck_assert_int_eq(unchecked->verification, SS_UNVERIFIED);
    ck_assert_uint_eq(unchecked->digest, verified(plan_of(kind), SS_MIB)->digest);
    kind.reduction = SS_MAX;
    ck_assert_uint_ne(unchecked->digest, verified(plan_of(kind), SS_MIB)->digest);
}

static void fill(ss_pattern pattern, void *target, uint64_t count)
{
    ss_kernel_run(&(ss_kernel){SS_KERNEL_PATTERN_FILL, .target = target, .count = count,
                               .first = UINT32_MAX - 5, .key = pattern.ranks, .pattern = pattern});
}

/* From 65 ranks on 1/n is subnormal in fp8 E4M3, and from 16,385 on in fp16. */
SS_TEST_LOOP(reductions_are_exact_among_any_number_of_ranks_in_any_order, 7)
{
    enum { COUNT = 16 };
    static const uint32_t sizes[] = {1, 2, 5, 64, 100, 1500, 20000};
    uint32_t ranks = sizes[row];
    uint64_t *inputs = SS_NEW(arena, uint64_t, (size_t)ranks * COUNT);
    const void **sources = SS_NEW(arena, const void *, ranks);
    for (uint32_t i = 0; i < ranks; i++)
        sources[i] = &inputs[(size_t)(i * 7 % ranks) * COUNT];
    for (ss_dtype dtype = SS_FP32; dtype < SS_DTYPE_COUNT; dtype++) {
        for (ss_reduction reduction = 0; reduction < SS_REDUCTION_COUNT; reduction++) {
            uint64_t expected[COUNT];
            uint64_t result[COUNT];
            ss_pattern pattern = ss_pattern_reduced_by(dtype, reduction, ranks);
            fill(pattern, expected, COUNT);
            for (pattern.member = 0; pattern.member < ranks; pattern.member++)
                fill(pattern, &inputs[(size_t)pattern.member * COUNT], COUNT);
            ss_reduce_in_order(dtype, reduction, result, sources, ranks, COUNT);
            ck_assert_msg(memcmp(result, expected, COUNT * ss_dtype_bytes(dtype)) == 0, "%s of %s",
                          ss_reduction_name(reduction), ss_dtype_name(dtype));
        }
    }
}

typedef enum fault {
    DROPPED,     /* the buffers keep what they held */
    REPEATED,    /* they get what the call before delivered */
    FLIPPED_BIT, /* in rank 3's last element */
    WRONG_PEER,  /* the two instances' inputs change places */
    WRONG_ROOT,
    WRONG_ORDER, /* two parts of the output change places */
    WRONG_SPLIT, /* a part is read from one element too early */
    WRONG_REDUCTION,
    MEMBER_LEFT_OUT
} fault;

typedef struct faulty_call {
    ss_transfer transfer;
    ss_member members[2 * MEMBERS];
    ss_op ops[2 * MEMBERS];
} faulty_call;

static fault chosen_fault;
static unsigned chosen_variant, calls_made;

static uint32_t index_of(const ss_member *member)
{
    return MEMBERS - 1 - member->local / 2;
}

static uint64_t output_bytes(const ss_transfer *transfer, const ss_member *member)
{
    uint32_t index = index_of(member);
    uint64_t count = transfer->count;
    ss_collective type = member->op->call.type;
    if (type == SS_SEND || (type == SS_REDUCE && index != ROOT))
        count = 0;
    else if (type == SS_ALL_TO_ALL)
        count = member->output_offsets[MEMBERS];
    else if (type == SS_REDUCE_SCATTER)
        count =
            ss_part_offset(transfer, MEMBERS, index + 1) - ss_part_offset(transfer, MEMBERS, index);
    return count * ss_dtype_bytes(transfer->dtype);
}

static void swap_bytes(const void *a, const void *b, uint64_t bytes)
{
    for (uint64_t i = 0; i < bytes; i++) {
        char kept = ((const char *)a)[i];
        ((char *)a)[i] = ((const char *)b)[i];
        ((char *)b)[i] = kept;
    }
}

/* Members 0 and 1 are ranks 0 and 1: the same place in the two instances. */
static void spoil_before(faulty_call *call)
{
    const ss_member *members = call->transfer.members;
    uint64_t width = ss_dtype_bytes(call->transfer.dtype);
    for (uint32_t i = 0; i < call->transfer.member_count; i++) {
        ss_call *own = &call->ops[i].call;
        own->peer += chosen_fault == WRONG_ROOT;
        if (chosen_fault == WRONG_REDUCTION)
            own->reduction = (own->reduction + 1 + chosen_variant) % SS_REDUCTION_COUNT;
    }
    if (chosen_fault == WRONG_PEER)
        for (uint32_t i = 0; i + 1 < call->transfer.member_count; i += 2)
            swap_bytes(members[i].input, members[i + 1].input,
                       call->ops[i].call.type == SS_RECV ? 0 : 16 * width);
    if (chosen_fault == MEMBER_LEFT_OUT)
        memset((void *)members[chosen_variant].input, 0, call->transfer.count * width);
    if (chosen_fault == WRONG_SPLIT) {
        const uint64_t *offsets = members[0].input_offsets;
        char *part = (char *)members[0].input + offsets[1] * width;
        memmove(part, part - width, (offsets[2] - offsets[1]) * width);
    }
}

static void spoil_after(const ss_transfer *transfer, bool strikes)
{
    static char earlier[2 * MEMBERS][16384];
    for (uint32_t i = 0; i < transfer->member_count; i++) {
        const ss_member *member = &transfer->members[i];
        uint64_t bytes = output_bytes(transfer, member);
        ck_assert_uint_le(bytes, sizeof earlier[i]);
        if (!bytes)
            continue;
        if (!strikes)
            memcpy(earlier[i], member->output, bytes);
        else if (chosen_fault == REPEATED)
            memcpy(member->output, earlier[i], bytes);
        else if (chosen_fault == FLIPPED_BIT && member->local == 3)
            ((char *)member->output)[bytes - 1] ^= 1;
        else if (chosen_fault == WRONG_ORDER)
            swap_bytes(member->output, (char *)member->output + bytes / MEMBERS, bytes / MEMBERS);
    }
}

/* The second round goes wrong. */
static ss_status call_with_fault(ss_backend *backend, const ss_transfer *transfer, ss_error *err)
{
    bool strikes = ++calls_made == ROUNDS;
    faulty_call call = {*transfer};
    for (uint32_t i = 0; i < transfer->member_count; i++) {
        call.ops[i] = *transfer->members[i].op;
        call.members[i] = transfer->members[i];
        call.members[i].op = &call.ops[i];
    }
    call.transfer.op = call.ops;
    if (strikes)
        spoil_before(&call);
    call.transfer.members = call.members;
    if (!strikes || chosen_fault != DROPPED)
        SS_TRY(ss_sim_backend.call(backend, &call.transfer, err));
    spoil_after(transfer, strikes);
    return SS_OK;
}

#define BIT(type) (1U << (type))
#define REDUCTIONS (BIT(SS_REDUCE_SCATTER) | BIT(SS_ALL_REDUCE) | BIT(SS_REDUCE))
#define ALL_TYPES (BIT(SS_RECV) - 1)

static const struct {
    unsigned types, variants;
} fault_cases[] = {
    [DROPPED] = {ALL_TYPES, 1},
    [REPEATED] = {ALL_TYPES, 1},
    [FLIPPED_BIT] = {ALL_TYPES, 1},
    [WRONG_PEER] = {ALL_TYPES, 1},
    [WRONG_ROOT] = {BIT(SS_BROADCAST) | BIT(SS_REDUCE), 1},
    [WRONG_ORDER] = {BIT(SS_ALL_GATHER) | BIT(SS_ALL_TO_ALL), 1},
    [WRONG_SPLIT] = {BIT(SS_ALL_TO_ALL), 1},
    [WRONG_REDUCTION] = {REDUCTIONS, SS_REDUCTION_COUNT - 1},
    [MEMBER_LEFT_OUT] = {REDUCTIONS, 2 * MEMBERS},
};

static void expect_noticed(call_kind kind)
{
    ss_backend_ops backend = ss_sim_backend;
    backend.call = call_with_fault;
    for (int sampled = 0; sampled < 2; sampled++) {
        kind.part = sampled ? SS_GIB : 60;
        calls_made = 0;
        const ss_payload_result *payload =
            run_plan(plan_of(kind), &backend,
                     (ss_payload_options){sampled ? 32 * SS_KIB : SS_MIB, .verifies = true});
        ck_assert_uint_eq(calls_made, ROUNDS);
        ck_assert_msg(payload->verification == SS_PAYLOAD_WRONG,
                      "unnoticed in %s, %s of %s, variant %u", ss_collective_name(kind.type),
                      ss_reduction_name(kind.reduction), ss_dtype_name(kind.dtype), chosen_variant);
        SS_ASSERT_CONTAINS(payload->problem, "wrong data in its call number 2, ");
        SS_ASSERT_CONTAINS(payload->problem, "odd group, for a test");
    }
}

/* Bools are left out, as some of their reductions are the same. */
SS_TEST_LOOP(one_wrong_call_is_noticed_and_named, SS_COUNT(fault_cases))
{
    static const ss_dtype dtypes[] = {SS_FP32, SS_BF16, SS_FP8_E5M2, SS_INT8, SS_UINT64};
    chosen_fault = (fault)row;
    for (ss_collective type = 0; type < SS_COLLECTIVE_COUNT; type++) {
        unsigned variants = fault_cases[row].types & BIT(type) ? fault_cases[row].variants : 0;
        for (chosen_variant = 0; chosen_variant < variants; chosen_variant++)
            for (ss_reduction r = 0; r < (ss_reduces(type) ? SS_REDUCTION_COUNT : 1); r++)
                for (size_t i = 0; i < SS_COUNT(dtypes); i++)
                    expect_noticed((call_kind){type, dtypes[i], r});
    }
}
