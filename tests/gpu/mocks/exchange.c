#include "tests/gpu/mocks/exchange.h"

#include "common/payload/element.h"

static size_t width_of(ncclDataType_t type)
{
    static const size_t widths[ncclNumTypes] = {
        [ncclUint8] = 1,   [ncclFloat16] = 2, [ncclBfloat16] = 2,
        [ncclFloat32] = 4, [ncclInt32] = 4,   [ncclUint64] = 8};
    FAKE_REQUIRE(type < ncclNumTypes && widths[type] > 0, "this type is not modelled");
    return widths[type];
}

static size_t part_bytes(const fake_collective *call)
{
    return call->shape.count * width_of(call->shape.type);
}

static size_t input_bytes(const fake_collective *call)
{
    if (call->shape.kind == FAKE_BROADCAST && call->comm->rank != call->shape.root)
        return 0;
    return part_bytes(call) *
           (size_t)(call->shape.kind == FAKE_REDUCE_SCATTER ? call->comm->size : 1);
}

static size_t output_bytes(const fake_collective *call)
{
    return part_bytes(call) * (size_t)(call->shape.kind == FAKE_ALL_GATHER ? call->comm->size : 1);
}

void fake_check_collective(const fake_collective *call)
{
    uintptr_t input = (uintptr_t)call->input;
    uintptr_t output = (uintptr_t)call->output;
    size_t width = width_of(call->shape.type);
    FAKE_REQUIRE(call->shape.count > 0 && input_bytes(call) <= FAKE_MESSAGE_BYTES,
                 "the message is empty, or too large for the double");
    FAKE_REQUIRE(call->shape.root >= 0 && call->shape.root < call->comm->size, "no such root");
    FAKE_REQUIRE(input % width == 0 && output % width == 0, "a buffer is not aligned for its type");
    if (input_bytes(call) == 0 || input >= output + output_bytes(call) ||
        output >= input + input_bytes(call))
        return;
    size_t own_part = (size_t)call->comm->rank * part_bytes(call);
    FAKE_REQUIRE(input + (call->shape.kind == FAKE_REDUCE_SCATTER ? own_part : 0) ==
                     output + (call->shape.kind == FAKE_ALL_GATHER ? own_part : 0),
                 "the buffers overlap, but not as an operation in place has them");
}

static fake_message *message_of(const fake_collective *call, int member)
{
    ncclComm_t comm = call->comm;
    return &comm->world->messages[comm->split][comm->members[member]][call->seq % 2];
}

static void add_to(ncclDataType_t type, void *sums, const void *terms, size_t count)
{
    FAKE_REQUIRE(type != ncclUint8, "sums of bytes are not modelled");
    ss_dtype half = type == ncclFloat16 ? SS_FP16 : SS_BF16;
    ss_dtype dtype = type == ncclFloat32 ? SS_FP32 : half;
    for (size_t i = 0; i < count; i++) {
        if (type == ncclUint64)
            ((uint64_t *)sums)[i] += ((const uint64_t *)terms)[i];
        else if (type == ncclInt32)
            ((uint32_t *)sums)[i] += ((const uint32_t *)terms)[i];
        else
            ss_store(dtype, sums, i, ss_load(dtype, sums, i) + ss_load(dtype, terms, i));
    }
}

/* As in a ring: not in rank order, and rounded at every hop. */
static void reduce(const fake_collective *call, char *output)
{
    int size = call->comm->size;
    int last =
        call->shape.kind == FAKE_ALL_REDUCE ? (int)(call->seq % (uint64_t)size) : call->comm->rank;
    size_t at = call->shape.kind == FAKE_REDUCE_SCATTER ? (size_t)last * part_bytes(call) : 0;
    memcpy(output, message_of(call, (last + 1) % size)->data + at, part_bytes(call));
    for (int hop = 2; hop <= size; hop++)
        add_to(call->shape.type, output, message_of(call, (last + hop) % size)->data + at,
               call->shape.count);
}

static void receive(const fake_collective *call)
{
    char *output = fake_reach(call->output, output_bytes(call));
    size_t bytes = part_bytes(call);
    if (call->shape.kind == FAKE_BROADCAST)
        memcpy(output, message_of(call, call->shape.root)->data, bytes);
    else if (call->shape.kind != FAKE_ALL_GATHER)
        reduce(call, output);
    else
        for (int member = 0; member < call->comm->size; member++)
            memcpy(output + (size_t)member * bytes, message_of(call, member)->data, bytes);
    /* In the first fp32 element: the least that a gather can be off by, or a sum's sign. */
    if (call->corrupts)
        *(uint32_t *)output ^= call->shape.kind == FAKE_ALL_GATHER ? 1U : 1U << 31;
}

static double seconds_of(const fake_collective *call)
{
    double others = call->comm->size - 1;
    double parts = others > 0 ? 1 : 0; /* that cross each link */
    if (call->shape.kind == FAKE_ALL_GATHER || call->shape.kind == FAKE_REDUCE_SCATTER)
        parts = others;
    else if (call->shape.kind == FAKE_ALL_REDUCE)
        parts = 2 * others / call->comm->size;
    return FAKE_LATENCY_SECONDS + parts * (double)part_bytes(call) / FAKE_BUS_BYTES_PER_S;
}

static bool same_shape(fake_shape a, fake_shape b)
{
    return a.kind == b.kind && a.type == b.type && a.root == b.root && a.count == b.count;
}

bool fake_run_collective(void *argument, double *clock)
{
    const fake_collective *call = argument;
    ncclComm_t comm = call->comm;
    if (comm->dead)
        return true;
    if (call->stalls || comm->completed + 1 != call->seq)
        return false;
    fake_message *mine = message_of(call, comm->rank);
    if (mine->seq != call->seq) {
        if (input_bytes(call) > 0)
            memcpy(mine->data, fake_reach(call->input, input_bytes(call)), input_bytes(call));
        mine->shape = call->shape;
        mine->sent_at = *clock;
        mine->seq = call->seq;
    }
    double start = 0;
    for (int member = 0; member < comm->size; member++) {
        const fake_message *theirs = message_of(call, member);
        if (theirs->seq != call->seq || !same_shape(theirs->shape, call->shape))
            return false;
        start = fmax(start, theirs->sent_at);
    }
    receive(call);
    *clock = start + seconds_of(call);
    comm->completed++;
    return true;
}
