#include "tests/unit/exec/interleaver.h"

#include "common/base/hash.h"

#define SLOTS (1U << 19)
/* A rank's part of a state: the operations that are done, and above them the host's place. */
#define RANK_BITS 16

typedef struct explorer {
    const ss_plan *plan;
    uint32_t needs[INTERLEAVED_RANKS]
                  [INTERLEAVED_OPS]; /* what must be done before each can start */
    uint64_t *seen;                  /* each state plus 1 */
    uint32_t seen_count;
    interleavings found;
} explorer;

static const ss_op *op_at(const explorer *e, uint32_t rank, uint32_t place)
{
    return &e->plan->programs.at[rank].ops.at[place];
}

static uint32_t length_of(const explorer *e, uint32_t rank)
{
    return (uint32_t)e->plan->programs.at[rank].ops.count;
}

static bool is_grouped(const ss_op *op)
{
    return op->kind == SS_OP_CALL && op->call.grouped;
}

static bool is_on_host(const ss_op *op)
{
    return op->kind == SS_OP_HOST_WAIT || op->kind == SS_OP_SYNCHRONIZE;
}

static uint32_t group_start(const explorer *e, uint32_t rank, uint32_t place)
{
    while (place && is_grouped(op_at(e, rank, place - 1)))
        place--;
    return place;
}

static uint32_t group_end(const explorer *e, uint32_t rank, uint32_t place)
{
    while (is_grouped(op_at(e, rank, place)))
        place++;
    return place + 1;
}

static uint32_t group_bits(const explorer *e, uint32_t rank, uint32_t place)
{
    return (1U << group_end(e, rank, place)) - (1U << group_start(e, rank, place));
}

static uint32_t own_needs(const explorer *e, uint32_t rank, uint32_t place)
{
    const ss_op *op = op_at(e, rank, place);
    uint32_t needs = 0;
    uint32_t record = 0;
    for (uint32_t i = 0; i < group_start(e, rank, place); i++) {
        const ss_op *earlier = op_at(e, rank, i);
        bool same_stream = !is_on_host(op) && earlier->stream == op->stream;
        bool same_comm = op->kind == SS_OP_CALL && earlier->kind == SS_OP_CALL &&
                         earlier->call.comm == op->call.comm;
        if (same_stream || same_comm || op->kind == SS_OP_SYNCHRONIZE)
            needs |= group_bits(e, rank, i);
        if (earlier->kind == SS_OP_RECORD && earlier->event == op->event)
            record = 1U << i;
    }
    return op->kind == SS_OP_WAIT || op->kind == SS_OP_HOST_WAIT ? needs | record : needs;
}

static uint32_t done_in(uint64_t state, uint32_t rank)
{
    return state >> (rank * RANK_BITS) & ((1U << INTERLEAVED_OPS) - 1);
}

static uint32_t host_in(uint64_t state, uint32_t rank)
{
    return state >> (rank * RANK_BITS + INTERLEAVED_OPS) & 0xf;
}

static uint64_t bit_of(uint32_t rank, uint32_t place)
{
    return UINT64_C(1) << (rank * RANK_BITS + place);
}

static bool is_like(const ss_op *op, ss_call wanted)
{
    return op->kind == SS_OP_CALL && op->call.comm == wanted.comm && op->call.type == wanted.type &&
           op->call.peer == wanted.peer;
}

static uint32_t count_like(const explorer *e, uint32_t rank, uint32_t before, ss_call wanted)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < before; i++)
        count += is_like(op_at(e, rank, i), wanted);
    return count;
}

static bool can_start(const explorer *e, uint64_t state, uint32_t rank, uint32_t place)
{
    return host_in(state, rank) >= group_end(e, rank, place) &&
           !(e->needs[rank][place] & ~done_in(state, rank));
}

/* The bit of the rank's call number `number` of those like `wanted`, if it can start; or 0. */
static uint64_t started_call(const explorer *e, uint64_t state, uint32_t rank, ss_call wanted,
                             uint32_t number)
{
    for (uint32_t i = 0; i < length_of(e, rank); i++)
        if (is_like(op_at(e, rank, i), wanted) && !number--)
            return can_start(e, state, rank, i) ? bit_of(rank, i) : 0;
    return 0;
}

/* The bits of all sides of the call, or 0 if one cannot start. */
static uint64_t meet(const explorer *e, uint64_t state, uint32_t rank, uint32_t place)
{
    ss_call call = op_at(e, rank, place)->call;
    const ss_comm *comm = &e->plan->comms.at[call.comm];
    uint32_t number = count_like(e, rank, place, call);
    if (ss_is_p2p(call.type)) {
        ss_call other = {.comm = call.comm, .type = call.type == SS_SEND ? SS_RECV : SS_SEND};
        while (comm->ranks[other.peer] != rank)
            other.peer++;
        uint64_t bit = started_call(e, state, comm->ranks[call.peer], other, number);
        return bit ? bit | bit_of(rank, place) : 0;
    }
    uint64_t bits = 0;
    for (uint32_t i = 0; i < comm->size; i++) {
        uint64_t bit = started_call(e, state, comm->ranks[i], call, number);
        if (!bit)
            return 0;
        bits |= bit;
    }
    return bits;
}

/* The state after the operation is enqueued or done; the same one if neither can be. */
static uint64_t step(const explorer *e, uint64_t state, uint32_t rank, uint32_t place)
{
    const ss_op *op = op_at(e, rank, place);
    uint64_t enqueued = state + bit_of(rank, INTERLEAVED_OPS);
    if (place == host_in(state, rank) && !is_on_host(op))
        return enqueued;
    if (place == host_in(state, rank))
        return e->needs[rank][place] & ~done_in(state, rank) ? state
                                                             : enqueued | bit_of(rank, place);
    if (state & bit_of(rank, place) || !can_start(e, state, rank, place))
        return state;
    return state | (op->kind == SS_OP_CALL ? meet(e, state, rank, place) : bit_of(rank, place));
}

static bool is_new(explorer *e, uint64_t state)
{
    uint64_t slot = ss_key_with(1, state) % SLOTS;
    while (e->seen[slot] && e->seen[slot] != state + 1)
        slot = (slot + 1) % SLOTS;
    if (e->seen[slot])
        return false;
    e->seen[slot] = state + 1;
    SS_INVARIANT(++e->seen_count < SLOTS);
    return true;
}

static void explore(explorer *e, uint64_t state)
{
    if (!is_new(e, state))
        return;
    bool is_final = true;
    bool has_ended = true;
    for (uint32_t rank = 0; rank < e->plan->programs.count; rank++) {
        has_ended &= done_in(state, rank) == (1U << length_of(e, rank)) - 1;
        for (uint32_t place = 0; place < length_of(e, rank); place++) {
            uint64_t next = step(e, state, rank, place);
            is_final &= next == state;
            if (next != state)
                explore(e, next);
        }
    }
    for (uint32_t rank = 0; rank < INTERLEAVED_RANKS && is_final; rank++)
        e->found.done[rank] = done_in(state, rank);
    e->found.some_end |= has_ended;
    e->found.some_hang |= is_final && !has_ended;
}

interleavings interleave(const ss_plan *plan)
{
    ss_arena *arena = ss_arena_create();
    explorer e = {.plan = plan, .seen = SS_NEW(arena, uint64_t, SLOTS)};
    for (uint32_t rank = 0; rank < plan->programs.count; rank++)
        for (uint32_t place = 0; place < length_of(&e, rank); place++)
            for (uint32_t i = group_start(&e, rank, place); i < group_end(&e, rank, place); i++)
                e.needs[rank][place] |= own_needs(&e, rank, i);
    explore(&e, 0);
    ss_arena_free(arena);
    return e.found;
}
