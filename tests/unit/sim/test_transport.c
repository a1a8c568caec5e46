/* Collectives among the ranks of one process. tests/cli/test_run.py spreads them over several. */
#include "sim/transport.h"
#include "tests/unit/harness.h"

enum { WORLD = 6, SIZE = 3, COUNT = 150000 }; /* more than one chunk of a reduction */

static const uint64_t uneven[SIZE + 1] = {0, 7, 7, COUNT};
static const ss_collective types[] = {SS_ALL_GATHER, SS_REDUCE_SCATTER, SS_ALL_REDUCE,
                                      SS_BROADCAST};

static float input_of(uint32_t rank, uint64_t i)
{
    return (float)((i + 1) << rank);
}

/* Element `i` of the whole buffer of `rank`'s group, once the collective is over. */
static float expected(const ss_transfer *transfer, const ss_comm *comm, uint32_t rank, uint64_t i)
{
    ss_collective type = transfer->op->call.type;
    float sum = 0;
    for (uint32_t index = 0; index < SIZE; index++) {
        uint32_t member = ss_comm_members(comm, rank)[index];
        if (type == SS_BROADCAST)
            return input_of(member, i);
        if (type == SS_ALL_GATHER && i < ss_part_offset(transfer, SIZE, index + 1))
            return input_of(member, i - ss_part_offset(transfer, SIZE, index));
        sum += input_of(member, i);
    }
    return sum;
}

static ss_member make_member(const ss_op *op, uint32_t rank)
{
    float *input = SS_NEW(ss_test_arena(), float, COUNT);
    for (uint64_t i = 0; i < COUNT; i++)
        input[i] = input_of(rank, i);
    bool in_place = op->call.type == SS_ALL_REDUCE || op->call.type == SS_BROADCAST;
    return (ss_member){rank, op, in_place ? input : SS_NEW(ss_test_arena(), float, COUNT), input};
}

static uint64_t count_wrong(const ss_transfer *transfer, const ss_comm *comm, uint32_t rank)
{
    bool scatters = transfer->op->call.type == SS_REDUCE_SCATTER;
    uint32_t index = ss_comm_index(comm, rank);
    uint64_t from = scatters ? ss_part_offset(transfer, SIZE, index) : 0;
    uint64_t to = scatters ? ss_part_offset(transfer, SIZE, index + 1) : COUNT;
    const float *output = transfer->members[rank].output;
    uint64_t wrong = 0;
    for (uint64_t i = from; i < to; i++)
        wrong += output[i - from] != expected(transfer, comm, rank, i);
    return wrong;
}

SS_TEST_LOOP(each_group_gets_its_own_result, 4 * SS_COUNT(types))
{
    static const uint32_t ranks[WORLD] = {0, 1, 2, 3, 4, 5};
    ss_comm comm = ss_comm_strided(arena, "shard", SIZE, 1 + row % 2, WORLD);
    ss_op op = {.call = {.type = types[row / 4]}};
    ss_plan plan = {.machine.world_size = WORLD, .comms = {&comm, 1, 1}};
    ss_member members[WORLD];
    for (uint32_t rank = 0; rank < WORLD; rank++)
        members[rank] = make_member(&op, rank);
    ss_transfer transfer = {.op = &op,
                            .dtype = SS_FP32,
                            .count = COUNT,
                            .offsets = row / 2 % 2 ? uneven : NULL,
                            .members = members,
                            .member_count = WORLD};
    ss_backend_setup setup = {arena, &plan, ss_peers_alone(), ranks, WORLD};
    ss_transport_move(ss_transport_create(&setup), &transfer);
    for (uint32_t rank = 0; rank < WORLD; rank++)
        ck_assert_uint_eq(count_wrong(&transfer, &comm, rank), 0);
}
