#include "backend/traffic.h"

#include <math.h>

#include "common/base/size.h"

/* For each of the first `count` collectives: the least time that a member spent in it, in the
 * instance where that is longest. */
static double *time_collectives(ss_backend *backend, uint32_t comm, uint64_t count)
{
    ss_arena *arena = backend->setup.arena;
    const ss_comm *entry = &backend->setup.plan->comms.at[comm];
    const ss_timed_calls *own = &backend->comms[comm].collectives;
    /* Complemented nanoseconds: their maximum is the minimum, and 0 is no call. */
    uint64_t *times = SS_NEW(arena, uint64_t, count * entry->instances);
    for (uint64_t i = 0; i < own->count; i++)
        times[i * entry->instances + ss_comm_instance(entry, ss_here()->rank)] =
            ~(uint64_t)(own->at[i].seconds * 1e9);
    backend->setup.peers->max(times, count * entry->instances);
    double *seconds = SS_NEW(arena, double, count);
    for (uint64_t i = 0; i < count * entry->instances; i++) {
        double *longest = &seconds[i / entry->instances];
        *longest = fmax(*longest, times[i] ? (double)~times[i] / 1e9 : 0);
    }
    return seconds;
}

/* The calls are those of the lowest rank that made the most. */
static void total_collectives(ss_backend *backend, uint32_t comm, ss_traffic *totals)
{
    const ss_peers *peers = backend->setup.peers;
    const ss_timed_calls *own = &backend->comms[comm].collectives;
    uint64_t most = (uint64_t)own->count << 32 | (uint32_t)~peers->index;
    peers->max(&most, 1);
    uint32_t reporter = ~(uint32_t)most;
    if (most >> 32 == 0)
        return;
    const double *seconds = time_collectives(backend, comm, most >> 32);
    for (size_t i = 0; i < own->count && peers->index == reporter; i++) {
        ss_traffic *total = &totals[own->at[i].type];
        total->calls += own->at[i].bytes > 0;
        total->bytes += own->at[i].bytes;
        total->seconds += own->at[i].bytes > 0 ? seconds[i] : 0;
    }
    peers->broadcast(totals, SS_COLLECTIVE_COUNT * sizeof *totals, reporter);
}

enum { CALLS, BYTES, NANOSECONDS, SUMS };

static const ss_timed_call *next_call(const ss_timed_calls *calls, size_t *at, ss_collective type,
                                      uint32_t peer)
{
    while (*at < calls->count && (calls->at[*at].type != type || calls->at[*at].peer != peer))
        ++*at;
    return *at < calls->count ? &calls->at[(*at)++] : NULL;
}

/* Of a send and its receive, the one that came last took the least time. */
static void add_pairs(const ss_timed_calls *own, uint32_t own_index, const ss_timed_calls *theirs,
                      uint32_t their_index, uint64_t *sums)
{
    size_t own_at = 0;
    size_t their_at = 0;
    for (;;) {
        const ss_timed_call *send = next_call(own, &own_at, SS_SEND, their_index);
        const ss_timed_call *receive =
            send ? next_call(theirs, &their_at, SS_RECV, own_index) : NULL;
        if (!receive)
            return;
        sums[CALLS] += send->bytes > 0;
        sums[BYTES] += send->bytes;
        sums[NANOSECONDS] += (uint64_t)(fmin(send->seconds, receive->seconds) * 1e9);
    }
}

/* Over all pairs of ranks. Each member in turn shows its calls to the others. */
static void total_sends(ss_backend *backend, uint32_t comm, ss_traffic *total)
{
    const ss_peers *peers = backend->setup.peers;
    const ss_comm *entry = &backend->setup.plan->comms.at[comm];
    const ss_timed_calls *own = &backend->comms[comm].p2p;
    uint64_t most = own->count;
    peers->max(&most, 1);
    ss_timed_call *room = SS_NEW(backend->setup.arena, ss_timed_call, most);
    uint64_t sums[SUMS] = {0};
    for (uint32_t place = 0; most && place < entry->size * entry->instances; place++) {
        uint32_t root = entry->ranks[place];
        ss_timed_calls theirs = root == peers->index ? *own : (ss_timed_calls){room};
        peers->broadcast(&theirs.count, sizeof theirs.count, root);
        if (theirs.count)
            peers->broadcast(theirs.at, theirs.count * sizeof *theirs.at, root);
        if (own->count && root != peers->index &&
            ss_comm_instance(entry, peers->index) == place / entry->size)
            add_pairs(own, ss_comm_index(entry, peers->index), &theirs, place % entry->size, sums);
    }
    peers->sum(sums, SUMS);
    *total = (ss_traffic){
        .calls = sums[CALLS], .bytes = sums[BYTES], .seconds = (double)sums[NANOSECONDS] / 1e9};
}

void ss_measure_traffic(ss_backend *backend, ss_measured *measured)
{
    const ss_plan *plan = backend->setup.plan;
    SS_EACH (comm, backend->created) {
        if (*comm >= plan->comms.count || plan->comms.at[*comm].size == 1)
            continue;
        ss_traffic totals[SS_COLLECTIVE_COUNT] = {0};
        total_collectives(backend, *comm, totals);
        total_sends(backend, *comm, &totals[SS_SEND]);
        for (ss_collective type = 0; type < SS_COLLECTIVE_COUNT; type++) {
            totals[type].type = type;
            totals[type].comm = *comm;
            totals[type].ranks = plan->comms.at[*comm].size;
            if (totals[type].calls > 0)
                SS_PUSH(backend->setup.arena, measured->traffic, totals[type]);
        }
    }
}
