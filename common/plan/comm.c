#include "common/plan/comm.h"

#include "common/base/indices.h"

static uint64_t run_total(const ss_rank_runs *runs)
{
    uint64_t total = 0;
    SS_EACH (run, *runs)
        total += run->count;
    return total;
}

static uint32_t first_slot(const ss_comm *comm, uint32_t rank)
{
    return (uint32_t)(rank * UINT64_C(0x9e3779b97f4a7c15) >> 32) & comm->slot_mask;
}

/* The slot that has the rank, or else the empty one where it belongs. */
static uint32_t find_slot(const ss_comm *comm, uint32_t rank)
{
    uint32_t slot = first_slot(comm, rank);
    while (comm->slots[slot] != SS_NONE && comm->ranks[comm->slots[slot]] != rank)
        slot = (slot + 1) & comm->slot_mask;
    return slot;
}

int32_t ss_comm_place(const ss_comm *comm, uint32_t rank)
{
    return comm->slots[find_slot(comm, rank)];
}

typedef struct expansion {
    const ss_comm *comm;
    uint32_t world_size, count;
    uint32_t *ranks;
    int32_t *slots;
} expansion;

static ss_status add_instance(expansion *e, int64_t offset, ss_error *err)
{
    SS_EACH (run, e->comm->members) {
        for (uint32_t i = 0; i < run->count; i++) {
            int64_t rank = offset + run->first + (int64_t)i * run->stride;
            if (rank < 0 || rank >= e->world_size)
                return ss_fail(err, SS_EINPUT, "it holds rank %lld, but the ranks are 0 to %u",
                               (long long)rank, e->world_size - 1);
            uint32_t slot = find_slot(e->comm, (uint32_t)rank);
            if (e->slots[slot] != SS_NONE)
                return ss_fail(err, SS_EINPUT, "it holds rank %lld twice", (long long)rank);
            e->slots[slot] = (int32_t)e->count;
            e->ranks[e->count++] = (uint32_t)rank;
        }
    }
    return SS_OK;
}

ss_status ss_comm_expand(ss_arena *arena, ss_comm *comm, uint32_t world_size, ss_error *err)
{
    if (!comm->offsets.count)
        ss_rank_runs_add(arena, &comm->offsets, 0);
    uint64_t size = run_total(&comm->members);
    uint64_t instances = run_total(&comm->offsets);
    if (!size || !instances)
        return ss_fail(err, SS_EINPUT, "it holds no rank");
    if (size > world_size || instances > world_size / size)
        return ss_fail(err, SS_EINPUT, "it holds more ranks than the %u that there are",
                       world_size);
    uint32_t slot_count = 2;
    while (slot_count < 2 * size * instances)
        slot_count *= 2;
    expansion e = {.comm = comm,
                   .world_size = world_size,
                   .ranks = SS_NEW(arena, uint32_t, size * instances),
                   .slots = ss_no_indices(arena, slot_count)};
    comm->size = (uint32_t)size;
    comm->instances = (uint32_t)instances;
    comm->ranks = e.ranks;
    comm->slots = e.slots;
    comm->slot_mask = slot_count - 1;
    SS_EACH (run, comm->offsets)
        for (uint32_t i = 0; i < run->count; i++)
            SS_TRY(add_instance(&e, run->first + (int64_t)i * run->stride, err));
    return SS_OK;
}

static bool extend_run(ss_rank_run *run, uint32_t rank)
{
    if (run->count == 1)
        run->stride = (int32_t)((int64_t)rank - run->first);
    bool fits = run->first + (int64_t)run->count * run->stride == rank;
    run->count += fits;
    return fits;
}

void ss_rank_runs_add(ss_arena *arena, ss_rank_runs *runs, uint32_t rank)
{
    if (!runs->count || !extend_run(&runs->at[runs->count - 1], rank))
        SS_PUSH(arena, *runs, (ss_rank_run){rank, 1, 1});
}

ss_comm ss_comm_strided(ss_arena *arena, const char *name, uint32_t size, uint32_t stride,
                        uint32_t world_size)
{
    ss_comm comm = {.name = name};
    SS_PUSH(arena, comm.members, (ss_rank_run){0, size, (int32_t)stride});
    for (uint32_t block = 0; block < world_size; block += size * stride)
        for (uint32_t i = 0; i < stride; i++)
            ss_rank_runs_add(arena, &comm.offsets, block + i);
    ss_error err;
    ss_status status = ss_comm_expand(arena, &comm, world_size, &err);
    SS_INVARIANT(status == SS_OK);
    return comm;
}
