/* Making communicators. One enters the plan once all its ranks have asked for it. */
#include <stdlib.h>

#include "common/base/hash.h"
#include "launch/coordinator/coordinator.h"

#define NUMBERS_PER_RANK (1U << 24)

typedef struct member {
    ss_rank *rank;
    uint32_t number; /* the process's own for the communicator */
    uint32_t gpu, origin;
    int32_t color, key, index;
} member;

struct ss_launch_comm {
    uint64_t id; /* the same in all that ask for it, or for one round of splits */
    uint32_t size;
    SS_VEC(member) members;
    uint32_t number, in_plan;
    bool is_made, is_aborted;
};

static ss_membership *membership(const ss_client *p, uint32_t number)
{
    return number < p->comms.count ? &p->comms.at[number] : NULL;
}

static ss_launch_comm *new_comm(ss_coordinator *c, uint64_t id, uint32_t size)
{
    ss_launch_comm *comm = SS_NEW(c->arena, ss_launch_comm, 1);
    *comm = (ss_launch_comm){.id = id, .size = size};
    SS_PUSH(c->arena, c->comms, comm);
    return comm;
}

static int compare_members(const void *a, const void *b)
{
    const member *left = a, *right = b;
    if (left->color != right->color)
        return left->color < right->color ? -1 : 1;
    if (left->key != right->key)
        return left->key < right->key ? -1 : 1;
    return left->index - right->index;
}

/* Add a member. Gives the communicator, with its members in order, if that was the last. */
static ss_launch_comm *enrol(ss_coordinator *c, ss_client *p, uint64_t id, uint32_t size,
                             member joining)
{
    ss_launch_comm *comm = NULL;
    SS_EACH (other, c->comms)
        if ((*other)->id == id && (*other)->size == size && (*other)->members.count < size)
            comm = *other;
    comm = comm ? comm : new_comm(c, id, size);
    while (p->comms.count <= joining.number)
        SS_PUSH(p->arena, p->comms, (ss_membership){0});
    SS_PUSH(c->arena, comm->members, joining);
    if (comm->members.count < size)
        return NULL;
    qsort(comm->members.at, size, sizeof joining, compare_members);
    return comm;
}

/* ncclCommInitRank() refuses these. */
static bool shares_gpus(ss_coordinator *c, const ss_launch_comm *comm)
{
    uint32_t per_node = c->plan->machine.ranks_per_node;
    bool shares = false;
    SS_EACH (one, comm->members)
        SS_EACH (other, comm->members)
            if (one->rank != other->rank && one->gpu == other->gpu &&
                one->rank->number / per_node == other->rank->number / per_node) {
                one->rank->end->gpu = one->gpu;
                ss_ranks_fail(c, one->rank, SS_FATE_SHARES_GPU, one->origin);
                shares = true;
            }
    return shares;
}

static ss_status add_to_plan(ss_coordinator *c, ss_launch_comm *comm)
{
    ss_comm entry = {0};
    ss_ranks ranks = {0};
    SS_EACH (one, comm->members) {
        ss_rank_runs_add(c->arena, &entry.members, one->rank->number);
        ss_ranks_add(c->arena, &ranks, one->rank->number, one->rank->number);
    }
    if (ss_ranks_size(&ranks) < comm->size)
        return ss_fail(c->err, SS_EUNAVAILABLE,
                       "launch does not support a communicator among the GPUs of one process, as "
                       "DataParallel makes");
    if (c->plan->comms.count >= SS_MAX_COMMS)
        return ss_fail(c->err, SS_EUNAVAILABLE, "launch does not support over %u communicators",
                       SS_MAX_COMMS);
    entry.name = comm->size == c->expected ? "world" : ss_ranks_describe(c->arena, &ranks);
    SS_TRY(ss_comm_expand(c->arena, &entry, c->plan->machine.world_size, c->err));
    comm->in_plan = c->plan->comms.count;
    SS_PUSH(c->arena, c->plan->comms, entry);
    return SS_OK;
}

static void tell(const member *one, ss_membership news)
{
    ss_membership *own = one->rank->process ? membership(one->rank->process, one->number) : NULL;
    if (own)
        *own = news;
}

static ss_status make(ss_coordinator *c, ss_launch_comm *comm)
{
    if (shares_gpus(c, comm))
        return SS_OK;
    SS_TRY(add_to_plan(c, comm));
    comm->is_made = true;
    /* Unlike its place in the plan, this is the same at every launch. */
    comm->number = comm->members.at[0].rank->number * NUMBERS_PER_RANK + comm->members.at[0].number;
    for (uint32_t index = 0; index < comm->size; index++) {
        const member *one = &comm->members.at[index];
        tell(one, (ss_membership){.is_ready = true, .comm = comm, .index = index});
        if (comm->size > 1 && one->rank->process)
            ss_memory_add_nccl(c, one->rank->process, one->gpu);
    }
    return SS_OK;
}

ss_status ss_communicators_join(ss_coordinator *c, ss_client *p, const ss_record *record)
{
    if (!p->rank)
        SS_TRY(ss_ranks_claim(c, p, (int32_t)record->join.rank));
    if (!p->rank)
        return ss_ranks_refuse_helper(c);
    SS_TRY(ss_ranks_expect(c, record->join.size));
    member joining = {.rank = p->rank,
                      .number = record->join.comm,
                      .gpu = record->gpu,
                      .origin = record->origin,
                      .index = (int32_t)record->join.rank};
    ss_launch_comm *comm = enrol(c, p, record->join.unique_id, record->join.size, joining);
    return comm ? make(c, comm) : SS_OK;
}

static ss_status make_children(ss_coordinator *c, const ss_launch_comm *round)
{
    const member *end = round->members.at + round->size;
    for (const member *first = round->members.at, *next = first; first < end; first = next) {
        while (next < end && next->color == first->color)
            tell(next++, (ss_membership){.is_ready = first->color < 0});
        if (first->color < 0)
            continue;
        ss_launch_comm *child = new_comm(c, ss_key_with(round->id, first->color), next - first);
        for (const member *one = first; one < next; one++)
            SS_PUSH(c->arena, child->members, *one);
        SS_TRY(make(c, child));
    }
    return SS_OK;
}

ss_status ss_communicators_split(ss_coordinator *c, ss_client *p, const ss_record *record)
{
    ss_membership *parent = membership(p, record->split.parent);
    if (!p->rank || !parent || !parent->comm)
        return ss_fail(c->err, SS_EINTERNAL, "a process split an unknown communicator");
    member joining = {.rank = p->rank,
                      .number = record->split.comm,
                      .gpu = record->gpu,
                      .origin = record->origin,
                      .color = record->split.color,
                      .key = record->split.key,
                      .index = (int32_t)parent->index};
    uint64_t id = ss_key_with(parent->comm->id, ++parent->splits);
    const ss_launch_comm *round = enrol(c, p, id, parent->comm->size, joining);
    return round ? make_children(c, round) : SS_OK;
}

void ss_communicators_abort(const ss_client *p, uint32_t number)
{
    const ss_membership *own = membership(p, number);
    if (own && own->comm)
        own->comm->is_aborted = true;
}

bool ss_communicators_was_aborted(const ss_coordinator *c, uint32_t plan_comm)
{
    SS_EACH (comm, c->comms)
        if ((*comm)->is_made && (*comm)->in_plan == plan_comm)
            return (*comm)->is_aborted;
    return false;
}

bool ss_communicators_describe(const ss_client *p, uint32_t number, ss_reply *reply)
{
    const ss_membership *own = membership(p, number);
    if (own && own->comm) {
        reply->comm.number = own->comm->number;
        reply->comm.rank = own->index;
        reply->comm.size = own->comm->size;
    }
    return own && own->is_ready;
}

int32_t ss_communicators_in_plan(const ss_client *p, uint32_t number)
{
    const ss_membership *own = membership(p, number);
    return own && own->comm ? (int32_t)own->comm->in_plan : SS_NONE;
}
