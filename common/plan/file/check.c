#include "common/plan/file/check.h"

#include <inttypes.h>

#include "common/base/size.h"
#include "common/base/text.h"

#define MOST_HOST_BYTES (UINT64_C(1) << 53) /* of one rank, so that a node's sum fits */

typedef struct buffer {
    int32_t alloc;     /* that operation's place, or SS_NONE */
    uint32_t compared; /* the place of the last loop's end that looked at it */
} buffer;

/* A buffer as it was before an operation inside a loop allocated or freed it. */
typedef struct change {
    int32_t buffer, alloc;
} change;

typedef struct open_loop {
    ss_position at;
    size_t first_change;
} open_loop;

typedef SS_VEC(uint32_t) indices;

struct ss_checker {
    ss_arena *arena;
    const ss_plan *plan;
    const ss_program *program;
    const ss_strings *buffer_names;
    ss_error *err;
    ss_position at;
    SS_VEC(buffer) buffers;
    SS_VEC(change) changes;
    open_loop loops[SS_LOOP_DEPTH];
    uint32_t depth;
    uint64_t host_bytes;
    SS_VEC(indices *) held; /* by communicator: the ranks' indices in it, once one calls on it */
};

ss_checker *ss_checker_create(ss_arena *arena, const ss_plan *plan, const ss_program *program,
                              const ss_strings *buffer_names, ss_error *err)
{
    ss_checker *c = SS_NEW(arena, ss_checker, 1);
    *c = (ss_checker){arena, plan, program, buffer_names, err};
    return c;
}

const ss_op *ss_live_allocation(const ss_checker *c, int32_t number)
{
    bool lives = (size_t)number < c->buffers.count && c->buffers.at[number].alloc != SS_NONE;
    return lives ? &c->program->ops.at[c->buffers.at[number].alloc] : NULL;
}

static void set_buffer(ss_checker *c, int32_t number, int32_t alloc)
{
    while (c->buffers.count <= (size_t)number)
        SS_PUSH(c->arena, c->buffers, (buffer){.alloc = SS_NONE});
    if (c->depth)
        SS_PUSH(c->arena, c->changes, (change){number, c->buffers.at[number].alloc});
    c->buffers.at[number].alloc = alloc;
}

static uint64_t host_bytes(const ss_op *alloc)
{
    return alloc->device == SS_HOST ? alloc->alloc.bytes : 0;
}

static ss_status check_alloc(ss_checker *c, const ss_op *op)
{
    if (ss_live_allocation(c, op->buffers[0]))
        return ss_fail_at(c->err, c->at, "buffer %.60s is already allocated; free it first",
                          c->buffer_names->at[op->buffers[0]]);
    c->host_bytes += host_bytes(op);
    if (c->host_bytes > MOST_HOST_BYTES)
        return ss_fail_at(c->err, c->at,
                          "a rank's buffers on the host pass the limit of 2^53 bytes here");
    set_buffer(c, op->buffers[0], (int32_t)(op - c->program->ops.at));
    return SS_OK;
}

static ss_status check_buffers_live(const ss_checker *c, const ss_op *op)
{
    for (int i = 0; i < SS_OP_BUFFERS; i++)
        if (op->buffers[i] != SS_NONE && !ss_live_allocation(c, op->buffers[i]))
            return ss_fail_at(c->err, c->at,
                              "buffer %.60s is not allocated here; allocate it before, and free it "
                              "only after its last use",
                              c->buffer_names->at[op->buffers[i]]);
    return SS_OK;
}

static ss_status check_own_device(const ss_checker *c, const ss_op *op)
{
    if (op->device == ss_live_allocation(c, op->buffers[0])->device)
        return SS_OK;
    return ss_fail_at(c->err, c->at, "buffer %.60s is on another device; leave device out here",
                      c->buffer_names->at[op->buffers[0]]);
}

static ss_status check_section(const ss_checker *c, const ss_op *op)
{
    uint32_t before = op == c->program->ops.at ? 0 : op[-1].section;
    if (op->section < before)
        return ss_fail_at(c->err, c->at,
                          "section %u follows section %u; a program takes them in their order",
                          op->section, before);
    if (op->section != before && c->depth)
        return ss_fail_at(c->err, c->at,
                          "the section changes inside the loop of line %u; end the loop first",
                          c->loops[c->depth - 1].at.line);
    return SS_OK;
}

static ss_status begin_loop(ss_checker *c)
{
    if (c->depth == SS_LOOP_DEPTH)
        return ss_fail_at(c->err, c->at, "loops nest deeper than the limit of %d; merge two",
                          SS_LOOP_DEPTH);
    c->loops[c->depth++] = (open_loop){c->at, c->changes.count};
    return SS_OK;
}

static bool is_as_before(const ss_checker *c, change before)
{
    const ss_op *now = ss_live_allocation(c, before.buffer);
    if (!now || before.alloc == SS_NONE)
        return !now && before.alloc == SS_NONE;
    const ss_op *then = &c->program->ops.at[before.alloc];
    return now->alloc.bytes == then->alloc.bytes && now->device == then->device;
}

static ss_status end_loop(ss_checker *c)
{
    if (!c->depth)
        return ss_fail_at(c->err, c->at, "this end_loop has no loop before it; remove it");
    const open_loop *loop = &c->loops[--c->depth];
    uint32_t place = (uint32_t)c->program->ops.count;
    for (size_t i = loop->first_change; i < c->changes.count; i++) {
        change before = c->changes.at[i];
        buffer *changed = &c->buffers.at[before.buffer];
        if (changed->compared != place && !is_as_before(c, before))
            return ss_fail_at(c->err, c->at,
                              "the loop of line %u does not leave buffer %.60s as it found it; "
                              "allocate and free it in the same round, or both outside the loop",
                              loop->at.line, c->buffer_names->at[before.buffer]);
        changed->compared = place;
    }
    if (!c->depth)
        c->changes.count = 0;
    return SS_OK;
}

static ss_status find_indices(ss_checker *c, const ss_op *op, const indices **indices_out)
{
    const ss_comm *comm = ss_comm_of(c->plan, op);
    while (c->held.count <= op->call.comm)
        SS_PUSH(c->arena, c->held, NULL);
    *indices_out = c->held.at[op->call.comm];
    if (*indices_out)
        return SS_OK;
    indices *found = SS_NEW(c->arena, indices, 1);
    bool *is_found = SS_NEW(c->arena, bool, comm->size);
    SS_EACH (range, c->program->ranks) {
        for (uint32_t rank = range->first; rank <= range->last; rank++) {
            if (!ss_comm_holds(comm, rank))
                return ss_fail_at(c->err, c->at,
                                  "rank %u makes this call, but is no member of %.60s; add it to "
                                  "the communicator, or give it another program",
                                  rank, comm->name);
            uint32_t index = ss_comm_index(comm, rank);
            if (!is_found[index])
                SS_PUSH(c->arena, *found, index);
            is_found[index] = true;
        }
    }
    *indices_out = c->held.at[op->call.comm] = found;
    return SS_OK;
}

static ss_status check_own_split(const ss_checker *c, const ss_op *op, const indices *held)
{
    SS_EACH (index, *held)
        if (op->call.splits[*index] != op->call.numel_in)
            return ss_fail_at(c->err, c->at,
                              "member %u gives %" PRIu64 " elements, but its split is %" PRIu64
                              "; members whose inputs differ need a program each",
                              *index, op->call.numel_in, op->call.splits[*index]);
    return SS_OK;
}

static ss_status check_fits(const ss_checker *c, const ss_op *op, int32_t number, uint64_t numel)
{
    uint64_t needed = numel * ss_dtype_bytes(op->dtype);
    if (number == SS_NONE || needed <= ss_live_allocation(c, number)->alloc.bytes)
        return SS_OK;
    return ss_fail_at(c->err, c->at,
                      "the call needs %" PRIu64 " bytes of buffer %.60s, which has %" PRIu64
                      "; enlarge it, or lower numel",
                      needed, c->buffer_names->at[number],
                      ss_live_allocation(c, number)->alloc.bytes);
}

static ss_status check_call(ss_checker *c, const ss_op *op)
{
    const indices *held = NULL;
    SS_TRY(find_indices(c, op, &held));
    if (op->call.type == SS_ALL_GATHER && op->call.splits)
        SS_TRY(check_own_split(c, op, held));
    SS_TRY(check_fits(c, op, op->buffers[0], op->call.numel_out));
    return check_fits(c, op, op->buffers[1], op->call.numel_in);
}

ss_status ss_check_last_op(ss_checker *c, ss_position at)
{
    const ss_op *op = &c->program->ops.at[c->program->ops.count - 1];
    c->at = at;
    SS_TRY(check_section(c, op));
    if (op->kind == SS_OP_ALLOC)
        return check_alloc(c, op);
    SS_TRY(check_buffers_live(c, op));
    switch (op->kind) {
    case SS_OP_FREE:
        SS_TRY(check_own_device(c, op));
        c->host_bytes -= host_bytes(ss_live_allocation(c, op->buffers[0]));
        set_buffer(c, op->buffers[0], SS_NONE);
        return SS_OK;
    case SS_OP_RECORD_STREAM:
        return check_own_device(c, op);
    case SS_OP_CALL:
        return check_call(c, op);
    case SS_OP_LOOP:
        return begin_loop(c);
    case SS_OP_END_LOOP:
        return end_loop(c);
    default:
        return SS_OK;
    }
}

ss_status ss_check_program_end(const ss_checker *c)
{
    return c->depth ? ss_fail_at(c->err, c->loops[c->depth - 1].at,
                                 "this loop never ends; add an end_loop")
                    : SS_OK;
}
