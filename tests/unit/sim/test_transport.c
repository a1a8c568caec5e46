/* Calls among the ranks of one process. tests/cli/test_plan_files.py spreads them over several. */
#include "sim/transport.h"
#include "tests/unit/harness.h"

enum { WORLD = 6, SIZE = 3, ROOT = 1, COUNT = 150000 }; /* more than one chunk of a reduction */

/* Neighbours; ranks that interleave; and those backwards, with the second instance first. */
static const struct {
    ss_rank_run members, offsets;
} shapes[] = {{{0, SIZE, 1}, {0, 2, 3}}, {{0, SIZE, 2}, {0, 2, 1}}, {{4, SIZE, -2}, {1, 2, -1}}};
static const uint64_t uneven[SIZE + 1] = {0, 7, 7, COUNT};
static const ss_collective types[] = {SS_ALL_GATHER, SS_REDUCE_SCATTER, SS_ALL_REDUCE, SS_BROADCAST,
                                      SS_REDUCE};

static ss_comm make_comm(size_t shape)
{
    ss_comm comm = {.name = "test"};
    ss_error err;
    SS_PUSH(ss_test_arena(), comm.members, shapes[shape].members);
    SS_PUSH(ss_test_arena(), comm.offsets, shapes[shape].offsets);
    SS_ASSERT_OK(ss_comm_expand(ss_test_arena(), &comm, WORLD, &err), err);
    return comm;
}

static void move(ss_comm *comm, const ss_transfer *transfer)
{
    static const uint32_t ranks[WORLD] = {0, 1, 2, 3, 4, 5};
    ss_plan plan = {.machine.world_size = WORLD, .comms = {comm, 1, 1}};
    ss_backend_setup setup = {ss_test_arena(), &plan, ss_peers_alone(), ranks, WORLD};
    ss_transport_move(ss_transport_create(&setup), transfer);
}

static float input_of(uint32_t rank, uint64_t i)
{
    return (float)((i + 1) << rank);
}

/* Element `i` of the whole buffer of `rank`'s instance, once the collective is over. */
static float expected(const ss_transfer *transfer, const ss_comm *comm, uint32_t rank, uint64_t i)
{
    ss_collective type = transfer->op->call.type;
    const uint32_t *members = ss_comm_members(comm, rank);
    if (type == SS_BROADCAST)
        return input_of(members[ROOT], i);
    float sum = 0;
    for (uint32_t index = 0; index < SIZE; index++) {
        if (type == SS_ALL_GATHER && i < ss_part_offset(transfer, SIZE, index + 1))
            return input_of(members[index], i - ss_part_offset(transfer, SIZE, index));
        sum += input_of(members[index], i);
    }
    return sum;
}

static ss_member make_member(const ss_op *op, uint32_t rank, uint64_t count)
{
    float *input = SS_NEW(ss_test_arena(), float, count);
    for (uint64_t i = 0; i < count; i++)
        input[i] = input_of(rank, i);
    bool in_place = op->call.type == SS_ALL_REDUCE;
    return (ss_member){rank, op, in_place ? input : SS_NEW(ss_test_arena(), float, count), input};
}

static uint64_t count_wrong(const ss_transfer *transfer, const ss_comm *comm, uint32_t rank)
{
    ss_collective type = transfer->op->call.type;
    uint32_t index = ss_comm_index(comm, rank);
    uint64_t from = type == SS_REDUCE_SCATTER ? ss_part_offset(transfer, SIZE, index) : 0;
    uint64_t to = type == SS_REDUCE_SCATTER ? ss_part_offset(transfer, SIZE, index + 1) : COUNT;
    bool is_untouched = type == SS_REDUCE && index != ROOT;
    const float *output = transfer->members[rank].output;
    uint64_t wrong = 0;
    for (uint64_t i = from; i < to; i++)
        wrong += output[i - from] != (is_untouched ? 0 : expected(transfer, comm, rank, i));
    return wrong;
}

SS_TEST_LOOP(each_instance_gets_its_own_result, 2 * SS_COUNT(shapes) * SS_COUNT(types))
{
    ss_comm comm = make_comm(row / 2 % SS_COUNT(shapes));
    ss_op op = {.call = {.type = types[row / 2 / SS_COUNT(shapes)], .peer = ROOT}};
    ss_member members[WORLD];
    for (uint32_t rank = 0; rank < WORLD; rank++)
        members[rank] = make_member(&op, rank, COUNT);
    ss_transfer transfer = {&op, 1, SS_FP32, COUNT, row % 2 ? uneven : NULL, members, WORLD};
    move(&comm, &transfer);
    for (uint32_t rank = 0; rank < WORLD; rank++)
        ck_assert_uint_eq(count_wrong(&transfer, &comm, rank), 0);
}

SS_TEST_LOOP(an_all_to_all_follows_its_splits, SS_COUNT(shapes))
{
    /* Member 0 sends 1, 2 and 0 elements, member 1 sends 0, 0 and 3, and member 2 sends 4, 1 and 1.
     */
    static const uint64_t sent[SIZE][SIZE + 1] = {{0, 1, 3, 3}, {0, 0, 0, 3}, {0, 4, 5, 6}};
    static const uint64_t received[SIZE][SIZE + 1] = {{0, 1, 1, 5}, {0, 2, 2, 3}, {0, 0, 3, 4}};
    ss_comm comm = make_comm(row);
    ss_op op = {.call = {.type = SS_ALL_TO_ALL}};
    ss_member members[WORLD];
    for (uint32_t rank = 0; rank < WORLD; rank++) {
        members[rank] = make_member(&op, rank, 6);
        members[rank].input_offsets = sent[ss_comm_index(&comm, rank)];
        members[rank].output_offsets = received[ss_comm_index(&comm, rank)];
    }
    move(&comm, &(ss_transfer){&op, 1, SS_FP32, 1, NULL, members, WORLD});
    for (uint32_t rank = 0; rank < WORLD; rank++) {
        uint32_t to = ss_comm_index(&comm, rank);
        const float *output = members[rank].output;
        for (uint32_t from = 0; from < SIZE; from++)
            for (uint64_t i = sent[from][to]; i < sent[from][to + 1]; i++)
                ck_assert_float_eq(*output++, input_of(ss_comm_members(&comm, rank)[from], i));
        ck_assert_float_eq(*output, 0);
    }
}

/* With a step of 0, each rank sends to itself. */
SS_TEST_LOOP(a_send_reaches_its_peer, SIZE)
{
    ss_comm comm = make_comm(2);
    uint32_t step = (uint32_t)row;
    ss_op ops[WORLD][2];
    ss_member members[WORLD][2];
    for (uint32_t rank = 0; rank < WORLD; rank++) {
        uint32_t index = ss_comm_index(&comm, rank);
        ops[rank][0] = (ss_op){.call = {.type = SS_RECV, .peer = (index + SIZE - step) % SIZE}};
        ops[rank][1] = (ss_op){.call = {.type = SS_SEND, .peer = (index + step) % SIZE}};
        for (int side = 0; side < 2; side++)
            members[rank][side] = make_member(&ops[rank][side], rank, 5);
    }
    move(&comm, &(ss_transfer){ops[0], 1, SS_FP32, 5, NULL, (ss_member *)members, 2 * WORLD});
    for (uint32_t rank = 0; rank < WORLD; rank++) {
        uint32_t sender = ss_comm_members(&comm, rank)[ops[rank][0].call.peer];
        ck_assert_mem_eq(members[rank][0].output, members[sender][1].input, 5 * sizeof(float));
    }
}
