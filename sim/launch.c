#include "sim/launch.h"

#include <mpi.h>
#include <stdlib.h>

#include "common/base/sanitizer.h"
#include "common/base/size.h"

#if SS_ASAN
#include <sanitizer/lsan_interface.h>
#endif

#define MOST_PER_CALL ((size_t)1 << 27) /* MPI counts are ints */

static bool joined;

void ss_mpi_check(int code)
{
    if (code == MPI_SUCCESS)
        return;
    char text[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    MPI_Error_string(code, text, &length);
    ss_panic("an MPI call failed: %s", text);
}

static void reduce_all(uint64_t *values, size_t count, MPI_Op op)
{
    for (size_t done = 0; done < count; done += MOST_PER_CALL)
        ss_mpi_check(MPI_Allreduce(MPI_IN_PLACE, values + done,
                                   (int)ss_min(count - done, MOST_PER_CALL), MPI_UINT64_T, op,
                                   MPI_COMM_WORLD));
}

static void sum_all(uint64_t *values, size_t count)
{
    reduce_all(values, count, MPI_SUM);
}

static void max_all(uint64_t *values, size_t count)
{
    reduce_all(values, count, MPI_MAX);
}

static void broadcast(void *bytes, size_t length, uint32_t root)
{
    for (size_t done = 0; done < length; done += MOST_PER_CALL)
        ss_mpi_check(MPI_Bcast((char *)bytes + done, (int)ss_min(length - done, MOST_PER_CALL),
                               MPI_BYTE, (int)root, MPI_COMM_WORLD));
}

static void gather(const void *mine, void *all, size_t length)
{
    SS_INVARIANT(length <= INT32_MAX);
    ss_mpi_check(
        MPI_Allgather(mine, (int)length, MPI_BYTE, all, (int)length, MPI_BYTE, MPI_COMM_WORLD));
}

bool ss_launch_is_mpi(void)
{
    return getenv("OMPI_COMM_WORLD_SIZE") || getenv("PMIX_RANK") || getenv("PMI_RANK");
}

static ss_status stay_alone(const ss_peers **peers_out, ss_error *err)
{
    const char *tasks = getenv("SLURM_STEP_NUM_TASKS");
    *peers_out = ss_peers_alone();
    if (tasks && strtol(tasks, NULL, 10) > 1)
        return ss_fail(err, SS_EINPUT,
                       "srun started %s tasks that cannot find each other; add --mpi=pmix", tasks);
    return SS_OK;
}

ss_status ss_launch_join(const ss_peers **peers_out, ss_error *err)
{
    static ss_peers peers = {
        .sum = sum_all, .max = max_all, .broadcast = broadcast, .gather = gather};
    if (!ss_launch_is_mpi())
        return stay_alone(peers_out, err);
#if SS_ASAN
    __lsan_disable(); /* Open MPI never frees what it sets up */
#endif
    ss_mpi_check(MPI_Init(NULL, NULL));
#if SS_ASAN
    __lsan_enable();
#endif
    joined = true;
    int index = 0;
    int count = 0;
    ss_mpi_check(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    ss_mpi_check(MPI_Comm_rank(MPI_COMM_WORLD, &index));
    ss_mpi_check(MPI_Comm_size(MPI_COMM_WORLD, &count));
    peers.index = (uint32_t)index;
    peers.count = (uint32_t)count;
    *peers_out = count == 1 ? ss_peers_alone() : &peers;
    return SS_OK;
}

void ss_launch_leave(void)
{
    if (!joined)
        return;
    ss_mpi_check(MPI_Barrier(MPI_COMM_WORLD));
#if SS_ASAN
    __lsan_do_leak_check(); /* now, and not after MPI has unloaded the code that holds its memory */
#endif
    joined = false;
    MPI_Finalize();
}

void ss_launch_abort(int exit_code)
{
    if (joined)
        MPI_Abort(MPI_COMM_WORLD, exit_code);
    _Exit(exit_code);
}
