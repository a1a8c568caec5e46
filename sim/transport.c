/* The members that one process plays are consecutive in their group, so each process owns one
 * stretch of the whole buffer. A gather exchanges those stretches; a reduction sends each process
 * the others' values for its stretch, a cache-sized chunk at a time; an all-reduce is one after the
 * other. */
#include "sim/transport.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/size.h"
#include "sim/launch.h"

#define CHUNK_BYTES (256 * SS_KIB)
#define INBOX_BYTES (8 * SS_MIB) /* for one chunk from every member */
#define MESSAGE_BYTES SS_GIB

/* The members of a group that one process plays, and its stretch of the buffer in bytes. */
typedef struct party {
    uint32_t process;
    uint32_t first, end;
    uint64_t from, to;
} party;

typedef struct local_member {
    uint32_t group_start; /* its group's first rank */
    uint32_t index;       /* in its group */
    const ss_member *member;
} local_member;

struct ss_transport {
    ss_backend_setup setup;
    SS_VEC(local_member) locals;
    SS_VEC(party) parties;
    SS_VEC(MPI_Request) requests;
    SS_VEC(const void *) sources;
    SS_VEC(char) inbox;

    /* The group at hand. */
    const ss_transfer *transfer;
    uint32_t size;
    const party *mine;
    const local_member *members;
};

ss_transport *ss_transport_create(const ss_backend_setup *setup)
{
    ss_transport *transport = SS_NEW(setup->arena, ss_transport, 1);
    transport->setup = *setup;
    return transport;
}

static void post(ss_transport *t, bool sends, const void *data, uint64_t bytes, uint32_t process)
{
    for (uint64_t done = 0; done < bytes; done += MESSAGE_BYTES) {
        SS_PUSH(t->setup.arena, t->requests, MPI_REQUEST_NULL);
        MPI_Request *request = &t->requests.at[t->requests.count - 1];
        char *start = (char *)data + done;
        int count = (int)ss_min(bytes - done, MESSAGE_BYTES);
        ss_mpi_check(
            sends ? MPI_Isend(start, count, MPI_BYTE, (int)process, 0, MPI_COMM_WORLD, request)
                  : MPI_Irecv(start, count, MPI_BYTE, (int)process, 0, MPI_COMM_WORLD, request));
    }
}

static void complete(ss_transport *t)
{
    if (t->requests.count)
        ss_mpi_check(MPI_Waitall((int)t->requests.count, t->requests.at, MPI_STATUSES_IGNORE));
    t->requests.count = 0;
}

static uint64_t byte_offset(const ss_transport *t, uint32_t index)
{
    const ss_transfer *transfer = t->transfer;
    bool is_cut =
        transfer->op->call.type == SS_ALL_GATHER || transfer->op->call.type == SS_REDUCE_SCATTER;
    uint64_t elements = is_cut
                            ? ss_part_offset(transfer, t->size, index)
                            : ss_min(transfer->count, ss_div_up(transfer->count, t->size) * index);
    return elements * ss_dtype_bytes(transfer->dtype);
}

static void find_parties(ss_transport *t, ss_group group)
{
    const ss_backend_setup *setup = &t->setup;
    t->parties.count = 0;
    for (uint32_t index = 0; index < group.size; index++) {
        uint32_t process = ss_process_of(t->members[0].group_start + index * group.stride,
                                         setup->plan->job->world_size, setup->peers->count);
        if (!t->parties.count || t->parties.at[t->parties.count - 1].process != process)
            SS_PUSH(setup->arena, t->parties, (party){.process = process, .first = index});
        t->parties.at[t->parties.count - 1].end = index + 1;
    }
    SS_EACH (each, t->parties) {
        each->from = byte_offset(t, each->first);
        each->to = byte_offset(t, each->end);
        t->mine = each->process == setup->peers->index ? each : t->mine;
    }
}

static uint32_t local_count(const ss_transport *t)
{
    return t->mine->end - t->mine->first;
}

static void copy_to_other_members(const ss_transport *t)
{
    for (uint32_t i = 1; i < local_count(t); i++)
        memcpy(t->members[i].member->output, t->members[0].member->output, byte_offset(t, t->size));
}

/* Each process has its own stretch in its first member's output; give all members all stretches. */
static void spread_stretches(ss_transport *t)
{
    char *whole = t->members[0].member->output;
    SS_EACH (other, t->parties) {
        if (other == t->mine)
            continue;
        post(t, false, whole + other->from, other->to - other->from, other->process);
        post(t, true, whole + t->mine->from, t->mine->to - t->mine->from, other->process);
    }
    complete(t);
    copy_to_other_members(t);
}

static void all_gather(ss_transport *t)
{
    char *whole = t->members[0].member->output;
    for (uint32_t i = 0; i < local_count(t); i++) {
        uint64_t from = byte_offset(t, t->members[i].index);
        uint64_t bytes = byte_offset(t, t->members[i].index + 1) - from;
        if (bytes && whole + from != t->members[i].member->input)
            memcpy(whole + from, t->members[i].member->input, bytes);
    }
    spread_stretches(t);
}

static void broadcast(ss_transport *t)
{
    const party *root = &t->parties.at[0];
    SS_EACH (other, t->parties)
        if (other != root && (t->mine == root || t->mine == other))
            post(t, t->mine == root, t->members[0].member->output, byte_offset(t, t->size),
                 t->mine == root ? other->process : root->process);
    complete(t);
    copy_to_other_members(t);
}

static uint64_t chunk_length(const party *of, uint64_t done, uint64_t chunk)
{
    return of->to - of->from > done ? ss_min(of->to - of->from - done, chunk) : 0;
}

/* Afterwards `sources` points at every member's values for this process's chunk. */
static void exchange_chunk(ss_transport *t, uint64_t done, uint64_t chunk)
{
    t->sources.count = 0;
    SS_EACH (other, t->parties) {
        for (uint32_t index = other->first; index < other->end; index++) {
            const char *values = &t->inbox.at[index * chunk];
            if (other != t->mine)
                post(t, false, values, chunk_length(t->mine, done, chunk), other->process);
            else if (chunk_length(t->mine, done, chunk))
                values = (const char *)t->members[index - other->first].member->input +
                         other->from + done;
            SS_PUSH(t->setup.arena, t->sources, values);
        }
        for (uint32_t i = 0;
             i < local_count(t) && other != t->mine && chunk_length(other, done, chunk); i++)
            post(t, true, (const char *)t->members[i].member->input + other->from + done,
                 chunk_length(other, done, chunk), other->process);
    }
    complete(t);
}

/* Sum bytes [from, to) of the whole into the outputs that hold them. */
static void sum_chunk(ss_transport *t, uint64_t from, uint64_t to, bool scatters)
{
    ss_dtype dtype = t->transfer->dtype;
    for (uint32_t i = 0; from < to; i++) {
        uint64_t start = scatters ? byte_offset(t, t->members[i].index) : 0;
        uint64_t end = scatters ? ss_min(byte_offset(t, t->members[i].index + 1), to) : to;
        if (end <= from)
            continue;
        ss_sum_in_order(dtype, (char *)t->members[i].member->output + (from - start), t->sources.at,
                        t->size, (end - from) / ss_dtype_bytes(dtype));
        SS_EACH (source, t->sources)
            *source = (const char *)*source + (end - from);
        from = end;
    }
}

static void reduce(ss_transport *t, bool scatters)
{
    uint64_t chunk = ss_round_up(ss_min(CHUNK_BYTES, INBOX_BYTES / t->size + 1), sizeof(uint64_t));
    t->inbox.at =
        ss_arena_grow(t->setup.arena, t->inbox.at, &t->inbox.capacity, chunk * t->size, 1);
    uint64_t longest = 0;
    SS_EACH (each, t->parties)
        longest = ss_max(longest, each->to - each->from);
    for (uint64_t done = 0; done < longest; done += chunk) {
        exchange_chunk(t, done, chunk);
        sum_chunk(t, t->mine->from + done,
                  t->mine->from + done + chunk_length(t->mine, done, chunk), scatters);
    }
    if (!scatters)
        spread_stretches(t);
}

static int by_group_then_index(const void *a, const void *b)
{
    const local_member *one = a;
    const local_member *other = b;
    if (one->group_start != other->group_start)
        return one->group_start < other->group_start ? -1 : 1;
    return (one->index > other->index) - (one->index < other->index);
}

/* All processes take their groups in one order, so none waits for a peer that is busy with another.
 */
void ss_transport_move(ss_transport *t, const ss_transfer *transfer)
{
    ss_group group = t->setup.plan->groups[transfer->op->call.group];
    t->transfer = transfer;
    t->size = group.size;
    t->locals.count = 0;
    for (uint32_t i = 0; i < transfer->member_count; i++) {
        uint32_t rank = t->setup.ranks[transfer->members[i].actor];
        SS_PUSH(t->setup.arena, t->locals,
                (local_member){ss_group_member(group, rank, 0), ss_group_index(group, rank),
                               &transfer->members[i]});
    }
    qsort(t->locals.at, t->locals.count, sizeof *t->locals.at, by_group_then_index);
    for (size_t first = 0; first < t->locals.count; first += local_count(t)) {
        t->members = &t->locals.at[first];
        find_parties(t, group);
        if (transfer->op->call.type == SS_ALL_GATHER)
            all_gather(t);
        else if (transfer->op->call.type == SS_BROADCAST)
            broadcast(t);
        else
            reduce(t, transfer->op->call.type == SS_REDUCE_SCATTER);
    }
}
