#include "sim/transport.h"

#include <stdlib.h>
#include <string.h>

#include "sim/collectives.h"

/* A member, and where it stands in an order that all processes share. */
typedef struct placed {
    uint64_t key;
    uint32_t place; /* in the communicator's `ranks` */
    const ss_member *member;
} placed;

struct ss_transport {
    ss_backend_setup setup;
    ss_messages *messages;
    ss_collectives *collectives;
    SS_VEC(placed) locals;
    SS_VEC(const ss_member *) by_index;
};

ss_transport *ss_transport_create(const ss_backend_setup *setup)
{
    ss_transport *transport = SS_NEW(setup->arena, ss_transport, 1);
    transport->setup = *setup;
    transport->messages = ss_messages_create(setup->arena);
    transport->collectives = ss_collectives_create(setup, transport->messages);
    return transport;
}

static uint32_t peer_place(const ss_comm *comm, uint32_t place, const ss_op *op)
{
    return place - place % comm->size + op->call.peer;
}

/* Collectives go by place. A send and its receive go by sender and then receiver, the send first.
 */
static uint64_t key_of(const ss_comm *comm, uint32_t place, const ss_op *op)
{
    if (op->call.type == SS_SEND)
        return (uint64_t)place << 32 | (uint64_t)peer_place(comm, place, op) << 1;
    if (op->call.type == SS_RECV)
        return (uint64_t)peer_place(comm, place, op) << 32 | (uint64_t)place << 1 | 1;
    return place;
}

static int by_key(const void *a, const void *b)
{
    const placed *one = a;
    const placed *other = b;
    return (one->key > other->key) - (one->key < other->key);
}

static void sort_locals(ss_transport *t, const ss_transfer *transfer, const ss_comm *comm)
{
    t->locals.count = 0;
    for (uint32_t i = 0; i < transfer->member_count; i++) {
        const ss_member *member = &transfer->members[i];
        uint32_t place = (uint32_t)ss_comm_place(comm, t->setup.ranks[member->local]);
        SS_PUSH(t->setup.arena, t->locals,
                (placed){key_of(comm, place, member->op), place, member});
    }
    qsort(t->locals.at, t->locals.count, sizeof *t->locals.at, by_key);
}

static void send_and_receive(ss_transport *t, const ss_transfer *transfer, const ss_comm *comm)
{
    uint64_t bytes = transfer->count * ss_dtype_bytes(transfer->dtype);
    for (size_t i = 0; i < t->locals.count; i++) {
        const placed *local = &t->locals.at[i];
        const ss_member *member = local->member;
        uint32_t process = ss_process_of(comm->ranks[peer_place(comm, local->place, member->op)],
                                         t->setup.plan->machine.world_size, t->setup.peers->count);
        if (process == t->setup.peers->index) {
            SS_INVARIANT(i + 1 < t->locals.count && local[1].key == local->key + 1);
            memmove(t->locals.at[++i].member->output, member->input, bytes);
        } else if (member->op->call.type == SS_SEND) {
            ss_post_send(t->messages, member->input, bytes, process);
        } else {
            ss_post_receive(t->messages, member->output, bytes, process);
        }
    }
    ss_messages_complete(t->messages);
}

/* All processes take the instances in one order, so none waits for a peer that is busy with
 * another. */
static void run_instances(ss_transport *t, const ss_transfer *transfer, const ss_comm *comm)
{
    for (size_t next = 0; next < t->locals.count;) {
        uint32_t start = t->locals.at[next].place / comm->size * comm->size;
        t->by_index.count = 0;
        for (uint32_t place = start; place < start + comm->size; place++) {
            bool is_local = next < t->locals.count && t->locals.at[next].place == place;
            SS_PUSH(t->setup.arena, t->by_index, is_local ? t->locals.at[next].member : NULL);
            next += is_local;
        }
        ss_collectives_run(t->collectives, transfer, &comm->ranks[start], t->by_index.at,
                           comm->size);
    }
}

void ss_transport_move(ss_transport *t, const ss_transfer *transfer)
{
    const ss_comm *comm = ss_comm_of(t->setup.plan, transfer->op);
    sort_locals(t, transfer, comm);
    if (ss_is_p2p(transfer->op->call.type))
        send_and_receive(t, transfer, comm);
    else
        run_instances(t, transfer, comm);
}
