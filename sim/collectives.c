/* The whole buffer is cut into stretches, each owned by the process that plays a run of consecutive
 * members. A gather exchanges the stretches; a reduction sends each process the others' values for
 * its own, a cache-sized chunk at a time; an all-reduce is one after the other. With a root, the
 * root's process owns everything. */
#include "sim/collectives.h"

#include <string.h>

#include "common/base/size.h"
#include "common/payload/reduce.h"

#define CHUNK_BYTES (256 * SS_KIB)
#define INBOX_BYTES (8 * SS_MIB) /* for one chunk from every member */
#define SENDERS_AT_ONCE 16       /* of an all-to-all, which bounds MPI's open requests */

/* Bytes [from, to) of the whole, which start with the part of member `first`. */
typedef struct stretch {
    uint32_t process, first;
    uint64_t from, to;
} stretch;

/* A process that plays members, and how far it has come in reducing its stretches. */
typedef struct party {
    uint32_t process;
    size_t next; /* the first stretch that it has not looked at */
    stretch left, chunk;
} party;

struct ss_collectives {
    ss_arena *arena;
    ss_messages *messages;
    uint32_t process, process_count, world_size;
    bool *is_party;             /* by process */
    SS_VEC(uint32_t) processes; /* by index */
    SS_VEC(const ss_member *) locals;
    SS_VEC(party) parties;
    SS_VEC(stretch) stretches;
    SS_VEC(const void *) sources;
    SS_VEC(char) inbox;

    /* The call at hand. */
    const ss_transfer *transfer;
    ss_collective type;
    const ss_member *const *members;
    uint32_t size;
    uint64_t element_bytes;
};

ss_collectives *ss_collectives_create(const ss_backend_setup *setup, ss_messages *messages)
{
    ss_collectives *c = SS_NEW(setup->arena, ss_collectives, 1);
    *c = (ss_collectives){.arena = setup->arena,
                          .messages = messages,
                          .process = setup->peers->index,
                          .process_count = setup->peers->count,
                          .world_size = setup->plan->machine.world_size,
                          .is_party = SS_NEW(setup->arena, bool, setup->peers->count)};
    return c;
}

static void find_parties(ss_collectives *c, const uint32_t *ranks)
{
    c->processes.count = c->locals.count = c->parties.count = 0;
    for (uint32_t index = 0; index < c->size; index++) {
        uint32_t process = ss_process_of(ranks[index], c->world_size, c->process_count);
        SS_INVARIANT((process == c->process) == (c->members[index] != NULL));
        SS_PUSH(c->arena, c->processes, process);
        if (c->members[index])
            SS_PUSH(c->arena, c->locals, c->members[index]);
        if (!c->is_party[process])
            SS_PUSH(c->arena, c->parties, (party){.process = process});
        c->is_party[process] = true;
    }
    SS_EACH (each, c->parties)
        c->is_party[each->process] = false;
}

static uint64_t whole_bytes(const ss_collectives *c)
{
    return c->transfer->count * c->element_bytes;
}

/* Where a member's part starts in the whole. */
static uint64_t byte_offset(const ss_collectives *c, uint32_t index)
{
    uint64_t count = c->transfer->count;
    if (c->type == SS_ALL_GATHER || c->type == SS_REDUCE_SCATTER)
        return ss_part_offset(c->transfer, c->size, index) * c->element_bytes;
    return ss_min(count, ss_div_up(count, c->size) * index) * c->element_bytes;
}

static void find_stretches(ss_collectives *c)
{
    c->stretches.count = 0;
    if (ss_has_root(c->type)) {
        uint32_t root = c->transfer->op->call.peer;
        SS_PUSH(c->arena, c->stretches, (stretch){c->processes.at[root], root, 0, whole_bytes(c)});
        return;
    }
    for (uint32_t first = 0, end = 0; first < c->size; first = end) {
        uint32_t process = c->processes.at[first];
        while (end < c->size && c->processes.at[end] == process)
            end++;
        SS_PUSH(c->arena, c->stretches,
                (stretch){process, first, byte_offset(c, first), byte_offset(c, end)});
    }
}

/* Where this process assembles the whole. */
static char *whole(const ss_collectives *c)
{
    return c->locals.at[0]->output;
}

/* Each process has its own stretches in its whole; give all members all stretches. */
static void spread_stretches(ss_collectives *c)
{
    SS_EACH (each, c->stretches) {
        uint64_t bytes = each->to - each->from;
        if (each->process != c->process) {
            ss_post_receive(c->messages, whole(c) + each->from, bytes, each->process);
            continue;
        }
        SS_EACH (other, c->parties)
            if (other->process != c->process)
                ss_post_send(c->messages, whole(c) + each->from, bytes, other->process);
    }
    ss_messages_complete(c->messages);
    for (size_t i = 1; i < c->locals.count; i++)
        memcpy(c->locals.at[i]->output, whole(c), whole_bytes(c));
}

static void place(void *target, const void *source, uint64_t bytes)
{
    if (bytes && target != source)
        memmove(target, source, bytes);
}

static void all_gather(ss_collectives *c)
{
    for (uint32_t index = 0; index < c->size; index++) {
        if (!c->members[index])
            continue;
        uint64_t from = byte_offset(c, index);
        place(whole(c) + from, c->members[index]->input, byte_offset(c, index + 1) - from);
    }
    spread_stretches(c);
}

static void broadcast(ss_collectives *c)
{
    const ss_member *root = c->members[c->transfer->op->call.peer];
    if (root)
        place(whole(c), root->input ? root->input : root->output, whole_bytes(c));
    spread_stretches(c);
}

static uint64_t length(stretch of)
{
    return of.to - of.from;
}

/* Move a party on to its next chunk, which is empty once it has done all its stretches. */
static void take_chunk(const ss_collectives *c, party *p, uint64_t most)
{
    for (; !length(p->left) && p->next < c->stretches.count; p->next++)
        if (c->stretches.at[p->next].process == p->process)
            p->left = c->stretches.at[p->next];
    p->chunk = p->left;
    p->chunk.to = ss_min(p->left.to, p->left.from + most);
    p->left.from = p->chunk.to;
}

/* Afterwards `sources` points at every member's values for the chunk. */
static void receive_chunk(ss_collectives *c, stretch chunk, uint64_t most)
{
    c->sources.count = 0;
    for (uint32_t index = 0; index < c->size; index++) {
        const ss_member *member = c->members[index];
        char *slot = &c->inbox.at[index * most];
        if (!member)
            ss_post_receive(c->messages, slot, length(chunk), c->processes.at[index]);
        SS_PUSH(c->arena, c->sources, member ? (const char *)member->input + chunk.from : slot);
    }
}

static void send_chunk(ss_collectives *c, stretch chunk)
{
    SS_EACH (member, c->locals)
        ss_post_send(c->messages, (const char *)(*member)->input + chunk.from, length(chunk),
                     chunk.process);
}

static void combine(ss_collectives *c, char *target, uint64_t bytes)
{
    ss_reduce_in_order(c->transfer->dtype, c->transfer->op->call.reduction, target, c->sources.at,
                       c->size, bytes / c->element_bytes);
    SS_EACH (source, c->sources)
        *source = (const char *)*source + bytes;
}

/* Reduce a chunk into the outputs that hold it. */
static void reduce_chunk(ss_collectives *c, stretch chunk)
{
    if (c->type != SS_REDUCE_SCATTER) {
        char *target = c->type == SS_REDUCE ? c->members[chunk.first]->output : whole(c);
        combine(c, target + chunk.from, length(chunk));
        return;
    }
    for (uint32_t index = chunk.first; length(chunk); index++) {
        uint64_t end = ss_min(byte_offset(c, index + 1), chunk.to);
        if (end <= chunk.from)
            continue;
        combine(c, (char *)c->members[index]->output + (chunk.from - byte_offset(c, index)),
                end - chunk.from);
        chunk.from = end;
    }
}

/* Every process reduces its next chunk. False if none had any left. */
static bool reduce_round(ss_collectives *c, uint64_t most)
{
    stretch mine = {0};
    bool any = false;
    SS_EACH (each, c->parties) {
        take_chunk(c, each, most);
        if (!length(each->chunk))
            continue;
        any = true;
        if (each->process != c->process) {
            send_chunk(c, each->chunk);
            continue;
        }
        mine = each->chunk;
        receive_chunk(c, mine, most);
    }
    ss_messages_complete(c->messages);
    if (length(mine))
        reduce_chunk(c, mine);
    return any;
}

static void reduce(ss_collectives *c)
{
    uint64_t most = ss_round_up(ss_min(CHUNK_BYTES, INBOX_BYTES / c->size + 1), sizeof(uint64_t));
    c->inbox.at = ss_arena_grow(c->arena, c->inbox.at, &c->inbox.capacity, most * c->size, 1);
    while (reduce_round(c, most))
        continue;
}

static void pass_part(ss_collectives *c, uint32_t from, uint32_t to)
{
    const ss_member *sender = c->members[from];
    const ss_member *receiver = c->members[to];
    uint64_t sent = sender ? sender->input_offsets[to + 1] - sender->input_offsets[to] : 0;
    uint64_t received =
        receiver ? receiver->output_offsets[from + 1] - receiver->output_offsets[from] : 0;
    const char *source =
        sent ? (const char *)sender->input + sender->input_offsets[to] * c->element_bytes : NULL;
    char *target =
        received ? (char *)receiver->output + receiver->output_offsets[from] * c->element_bytes
                 : NULL;
    if (sender && receiver) {
        SS_INVARIANT(sent == received);
        place(target, source, sent * c->element_bytes);
    } else if (sender) {
        ss_post_send(c->messages, source, sent * c->element_bytes, c->processes.at[to]);
    } else {
        ss_post_receive(c->messages, target, received * c->element_bytes, c->processes.at[from]);
    }
}

static void all_to_all(ss_collectives *c)
{
    for (uint32_t from = 0; from < c->size; from++) {
        for (uint32_t to = 0; to < c->size; to++)
            if (c->members[from] || c->members[to])
                pass_part(c, from, to);
        if ((from + 1) % SENDERS_AT_ONCE == 0 || from + 1 == c->size)
            ss_messages_complete(c->messages);
    }
}

void ss_collectives_run(ss_collectives *c, const ss_transfer *transfer, const uint32_t *ranks,
                        const ss_member *const *members, uint32_t size)
{
    c->transfer = transfer;
    c->type = transfer->op->call.type;
    c->members = members;
    c->size = size;
    c->element_bytes = ss_dtype_bytes(transfer->dtype);
    find_parties(c, ranks);
    find_stretches(c);
    switch (c->type) {
    case SS_ALL_GATHER:
        all_gather(c);
        return;
    case SS_BROADCAST:
        broadcast(c);
        return;
    case SS_REDUCE:
    case SS_REDUCE_SCATTER:
        reduce(c);
        return;
    case SS_ALL_REDUCE:
        reduce(c);
        spread_stretches(c);
        return;
    case SS_ALL_TO_ALL:
        all_to_all(c);
        return;
    case SS_BARRIER: /* these carry no tensor */
    case SS_OBJECT:
        return;
    case SS_SEND:
    case SS_RECV:
    case SS_COLLECTIVE_COUNT:
        break;
    }
    ss_panic("internal error: call %d is no collective", c->type);
}
