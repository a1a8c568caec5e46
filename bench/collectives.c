/* Times the simulator's transport under mpirun, one rank to a process. Prints the best seconds of a
 * memcpy, an all-gather and a reduce-scatter, each of 64 MiB of fp32 in all. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

#include "common/base/size.h"
#include "sim/launch.h"
#include "sim/storage.h"
#include "sim/transport.h"

#define WHOLE_BYTES (64 * SS_MIB)
#define ROUNDS 40

typedef struct bench {
    const ss_peers *peers;
    ss_transport *transport;
    char *source, *target;
} bench;

static char *touched_buffer(ss_storage *storage)
{
    char *data = ss_storage_take(storage, WHOLE_BYTES);
    SS_INVARIANT(data);
    return memset(data, '0', WHOLE_BYTES); /* an ordinary number as fp32 */
}

/* The other processes idle meanwhile, so this copy has the memory bus to itself. */
static double time_memcpy(const bench *b)
{
    ss_mpi_check(MPI_Barrier(MPI_COMM_WORLD));
    double start = MPI_Wtime();
    if (b->peers->index == 0)
        memcpy(b->target, b->source, WHOLE_BYTES);
    return MPI_Wtime() - start;
}

/* Until the slowest process is done. */
static double time_collective(const bench *b, ss_collective type)
{
    ss_op op = {.kind = SS_OP_CALL, .call = {.type = type}};
    ss_member member = {.op = &op, .output = b->target, .input = b->source};
    ss_transfer transfer = {.op = &op,
                            .dtype = SS_FP32,
                            .count = WHOLE_BYTES / sizeof(float),
                            .members = &member,
                            .member_count = 1};
    ss_mpi_check(MPI_Barrier(MPI_COMM_WORLD));
    double start = MPI_Wtime();
    ss_transport_move(b->transport, &transfer);
    ss_mpi_check(MPI_Barrier(MPI_COMM_WORLD));
    return MPI_Wtime() - start;
}

int main(void)
{
    bench b = {0};
    ss_error err;
    if (ss_launch_join(&b.peers, &err) != SS_OK || !ss_launch_is_mpi())
        return 1;
    ss_arena *arena = ss_arena_create();
    ss_plan plan = {.machine.world_size = b.peers->count};
    SS_PUSH(arena, plan.comms, ss_comm_strided(arena, "world", b.peers->count, 1, b.peers->count));
    b.transport = ss_transport_create(&(ss_backend_setup){.arena = arena,
                                                          .plan = &plan,
                                                          .peers = b.peers,
                                                          .ranks = &b.peers->index,
                                                          .rank_count = 1});
    ss_storage storage = {0};
    b.source = touched_buffer(&storage);
    b.target = touched_buffer(&storage);

    double copy = INFINITY;
    double gather = INFINITY;
    double scatter = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        copy = fmin(copy, time_memcpy(&b));
        gather = fmin(gather, time_collective(&b, SS_ALL_GATHER));
        scatter = fmin(scatter, time_collective(&b, SS_REDUCE_SCATTER));
    }
    bool printed = b.peers->index != 0 || printf("%g %g %g\n", copy, gather, scatter) > 0;
    ss_storage_release_all(&storage);
    ss_arena_free(arena);
    ss_launch_leave();
    return !printed;
}
