/* Splitting each program's ranks until their peers are alike, by partition refinement. A rank's key
 * is its class and what it sees on each communicator that is called. Ranks whose keys differ are
 * parted, and that is repeated until no class splits. Each round costs one pass over the members.
 */
#include "common/base/hash.h"
#include "common/base/indices.h"
#include "common/base/size.h"
#include "common/base/text.h"
#include "common/plan/plan.h"

/* What the executor keeps for each class, roughly, and the most that it may come to. */
#define CLASS_BYTES 2048
#define ENTRY_BYTES 64
#define MOST_STATE_MIB 768

/* How the calls on a communicator tell its members apart. */
typedef struct comm_use {
    bool is_called;
    bool by_index; /* a call names a peer or has splits */
    bool *is_root; /* by index; NULL if no call has a root */
} comm_use;

typedef struct partition {
    ss_arena *scratch;
    const ss_plan *plan;
    comm_use *uses;
    uint32_t *class_of;
    uint32_t count;
    uint64_t *keys;      /* by rank */
    uint32_t *last_seen; /* by class: the number of the instance in which it was */
    uint32_t instances_seen;
    int32_t *slots; /* an open hash table of each class's first rank */
} partition;

static void note_use(partition *p, const ss_op *op)
{
    comm_use *use = &p->uses[op->call.comm];
    use->is_called = true;
    use->by_index |= ss_is_p2p(op->call.type) || op->call.splits;
    if (!ss_has_root(op->call.type))
        return;
    if (!use->is_root)
        use->is_root = SS_NEW(p->scratch, bool, ss_comm_of(p->plan, op)->size);
    use->is_root[op->call.peer] = true;
}

/* Which classes take part, and which of them are roots. */
static uint64_t key_of_set(partition *p, const uint32_t *members, uint32_t size,
                           const bool *is_root)
{
    uint64_t key = 0;
    p->instances_seen++;
    for (uint32_t i = 0; i < size; i++) {
        uint32_t own = p->class_of[members[i]];
        if (p->last_seen[own] != p->instances_seen)
            key += ss_key_with(UINT64_MAX, own);
        p->last_seen[own] = p->instances_seen;
        if (is_root && is_root[i])
            key += ss_key_with((uint64_t)(i + 1) << 32, own);
    }
    return key;
}

/* Which class is at each index, and on which node, since that decides a send's link. */
static uint64_t key_of_list(const partition *p, const uint32_t *members, uint32_t size)
{
    uint32_t per_node = p->plan->machine.ranks_per_node;
    uint64_t key = 1;
    for (uint32_t i = 0; i < size; i++) {
        uint32_t node = members[i] / per_node - members[0] / per_node;
        key = ss_key_with(ss_key_with(key, p->class_of[members[i]] + 1), node + 1);
    }
    return key;
}

static void add_to_keys(partition *p, size_t index)
{
    const ss_comm *comm = &p->plan->comms.at[index];
    const comm_use *use = &p->uses[index];
    for (uint32_t instance = 0; instance < comm->instances; instance++) {
        const uint32_t *members = &comm->ranks[(size_t)instance * comm->size];
        uint64_t seen = use->by_index ? key_of_list(p, members, comm->size)
                                      : key_of_set(p, members, comm->size, use->is_root);
        for (uint32_t i = 0; i < comm->size; i++) {
            uint64_t place = (uint64_t)(index + 1) << 32 | (use->by_index ? i : 0);
            p->keys[members[i]] = ss_key_with(ss_key_with(p->keys[members[i]], place), seen);
        }
    }
}

/* Number the keys in the order of their lowest ranks. */
static void number_keys(partition *p)
{
    uint32_t world_size = p->plan->machine.world_size;
    size_t slot_count = 2 * (size_t)world_size;
    ss_clear_indices(p->slots, slot_count);
    p->count = 0;
    for (uint32_t rank = 0; rank < world_size; rank++) {
        size_t slot = p->keys[rank] % slot_count;
        while (p->slots[slot] != SS_NONE && p->keys[p->slots[slot]] != p->keys[rank])
            slot = (slot + 1) % slot_count;
        if (p->slots[slot] == SS_NONE)
            p->slots[slot] = (int32_t)rank;
        p->class_of[rank] =
            p->slots[slot] == (int32_t)rank ? p->count++ : p->class_of[p->slots[slot]];
    }
}

/* True if a class was split. */
static bool refine(partition *p)
{
    uint32_t before = p->count;
    for (uint32_t rank = 0; rank < p->plan->machine.world_size; rank++)
        p->keys[rank] = ss_key_with(UINT64_MAX, p->class_of[rank]);
    for (size_t i = 0; i < p->plan->comms.count; i++)
        if (p->uses[i].is_called)
            add_to_keys(p, i);
    number_keys(p);
    return p->count > before;
}

/* With one program and no index that matters, only a rank outside a communicator could differ, and
 * a rank calls on none that lacks it. */
static bool may_split(const partition *p)
{
    bool may = p->count > 1;
    for (size_t i = 0; i < p->plan->comms.count; i++)
        may |= p->uses[i].by_index;
    return may;
}

/* A chain of ranks splits off one more in each round. Rather than follow it, part them all. */
static void split_until_stable(partition *p)
{
    enum { MOST_ROUNDS = 256 };
    uint32_t world_size = p->plan->machine.world_size;
    p->keys = SS_NEW(p->scratch, uint64_t, world_size);
    p->last_seen = SS_NEW(p->scratch, uint32_t, world_size);
    p->slots = SS_NEW(p->scratch, int32_t, 2 * (size_t)world_size);
    for (int round = 0; round < MOST_ROUNDS; round++)
        if (p->count == world_size || !refine(p))
            return;
    for (uint32_t rank = 0; rank < world_size; rank++)
        p->class_of[rank] = rank;
}

static uint64_t state_bytes(const ss_plan *plan, const ss_program *program)
{
    uint64_t vectors = program->event_count + plan->comms.count + plan->streams.count;
    uint64_t entries = vectors + program->buffer_count + plan->sections.count;
    return CLASS_BYTES + entries * ENTRY_BYTES + vectors * plan->streams.count * sizeof(uint64_t);
}

static void list_classes(ss_arena *arena, ss_plan *plan, const uint32_t *program_of)
{
    plan->classes.count = 0;
    for (uint32_t rank = 0; rank < plan->machine.world_size; rank++) {
        if (plan->class_of[rank] == plan->classes.count)
            SS_PUSH(arena, plan->classes,
                    (ss_class){.rank = rank, .program = &plan->programs.at[program_of[rank]]});
        ss_ranks_add(arena, &plan->classes.at[plan->class_of[rank]].ranks, rank, rank);
    }
}

ss_status ss_plan_find_classes(ss_arena *arena, ss_plan *plan, ss_error *err)
{
    partition p = {.scratch = ss_arena_create(),
                   .plan = plan,
                   .class_of = SS_NEW(arena, uint32_t, plan->machine.world_size),
                   .count = (uint32_t)plan->programs.count};
    p.uses = SS_NEW(p.scratch, comm_use, plan->comms.count);
    uint32_t *program_of = SS_NEW(p.scratch, uint32_t, plan->machine.world_size);
    SS_EACH (program, plan->programs) {
        SS_EACH (range, program->ranks)
            for (uint32_t rank = range->first; rank <= range->last; rank++)
                p.class_of[rank] = program_of[rank] = (uint32_t)(program - plan->programs.at);
        SS_EACH (op, program->ops)
            if (op->kind == SS_OP_CALL)
                note_use(&p, op);
    }
    if (may_split(&p))
        split_until_stable(&p);
    uint64_t bytes = 0;
    for (uint32_t rank = 0, next = 0; rank < plan->machine.world_size; rank++) {
        if (p.class_of[rank] == next)
            bytes = ss_add(bytes, state_bytes(plan, &plan->programs.at[program_of[rank]]));
        next += p.class_of[rank] == next;
    }
    plan->class_of = p.class_of;
    if (bytes <= MOST_STATE_MIB * SS_MIB)
        list_classes(arena, plan, program_of);
    ss_arena_free(p.scratch);
    if (bytes > MOST_STATE_MIB * SS_MIB)
        return ss_fail(err, SS_EINPUT,
                       "following the ranks that differ would take %s, over the limit of %d MiB; "
                       "let more ranks act alike, or use fewer streams, events or buffers",
                       ss_format_bytes(arena, bytes), MOST_STATE_MIB);
    return SS_OK;
}
