/* NCCL with nonblocking communicators only. A call is in progress until the communicator has been
 * polled, and only then reaches its stream. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/gpu/mocks/exchange.h"

#define MOST_COMMS 256 /* in a process's life: queued work may still name a dead one */

static struct ncclComm comms[MOST_COMMS];
static size_t comm_count;
static fake_collective pending[FAKE_RANKS]; /* of one communicator, so of one call or group */
static size_t pending_count;
static _Thread_local bool in_group, group_aborts;
static const char *last_error = "";

static bool is_busy(ncclComm_t comm)
{
    return comm->stage == FAKE_JOINING || comm->stage == FAKE_FINALIZING || comm->child ||
           (!in_group && pending_count > 0 && pending[0].comm == comm);
}

static void check_live(ncclComm_t comm)
{
    FAKE_REQUIRE(comm >= comms && comm < comms + comm_count && !comm->dead, "no such communicator");
}

static void check_ready(ncclComm_t comm)
{
    check_live(comm);
    FAKE_REQUIRE(comm->stage == FAKE_OPEN && !is_busy(comm) && comm->error == ncclSuccess,
                 "the communicator is in progress, finalized or broken");
}

static fake_joiner *joiner(ncclComm_t comm, int world_rank)
{
    return &comm->world->joiners[comm->split][world_rank];
}

static ncclComm_t join(struct ncclComm start, int colour, int key, const ncclConfig_t *config)
{
    FAKE_REQUIRE(config && config->magic == 0xcafebeef && config->blocking == 0,
                 "a blocking communicator can hang");
    FAKE_REQUIRE(comm_count < MOST_COMMS && start.split < FAKE_SPLITS, "too many communicators");
    ncclComm_t comm = &comms[comm_count++];
    *comm = start;
    fake_joiner *me = joiner(comm, comm->world_rank);
    char hostname[64] = "";
    gethostname(hostname, sizeof hostname - 1);
    const char *host = getenv("NCCL_HOSTID");
    (void)snprintf(me->gpu, sizeof me->gpu, "%s:%d", host ? host : hostname, fake_device());
    me->colour = colour;
    me->key = key;
    me->joined = true;
    return comm;
}

static void add_member(ncclComm_t comm, int world_rank)
{
    int at = comm->size++;
    for (; at > 0 && joiner(comm, comm->members[at - 1])->key > joiner(comm, world_rank)->key; at--)
        comm->members[at] = comm->members[at - 1];
    comm->members[at] = world_rank;
}

static void try_opening(ncclComm_t comm)
{
    const fake_joiner *me = joiner(comm, comm->world_rank);
    for (int rank = 0; rank < comm->world_size; rank++)
        if (!joiner(comm, rank)->joined)
            return;
    for (int rank = 0; rank < comm->world_size; rank++) {
        if (joiner(comm, rank)->colour == me->colour)
            add_member(comm, rank);
        if (rank != comm->world_rank && strcmp(joiner(comm, rank)->gpu, me->gpu) == 0) {
            comm->error = ncclInvalidUsage;
            last_error = "Duplicate GPU detected";
        }
    }
    while (comm->members[comm->rank] != comm->world_rank)
        comm->rank++;
    comm->stage = FAKE_OPEN;
}

static void try_finalizing(ncclComm_t comm)
{
    for (int member = 0; member < comm->size; member++)
        if (!joiner(comm, comm->members[member])->finalized)
            return;
    comm->stage = FAKE_FINALIZED;
}

static void progress(ncclComm_t comm)
{
    if (comm->stage == FAKE_JOINING)
        try_opening(comm);
    if (comm->stage == FAKE_FINALIZING)
        try_finalizing(comm);
    if (comm->child)
        try_opening(comm->child);
    if (comm->child && comm->child->stage == FAKE_OPEN) {
        fake_tally("leaked_communicators", 1);
        *comm->child_out = comm->child;
        comm->child = NULL;
    }
    while (pending_count > 0 && pending[0].comm == comm && fake_has_room(pending[0].stream)) {
        fake_enqueue(pending[0].stream, (fake_task){fake_run_collective, true}, &pending[0],
                     sizeof pending[0]);
        memmove(pending, pending + 1, --pending_count * sizeof pending[0]);
    }
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *asyncError)
{
    FAKE_CALL((comm->error = *asyncError = ncclRemoteError, ncclSuccess));
    check_live(comm);
    *asyncError = comm->error == ncclSuccess && is_busy(comm) ? ncclInProgress : comm->error;
    if (comm->error == ncclSuccess)
        progress(comm);
    return ncclSuccess;
}

ncclResult_t ncclGetVersion(int *version)
{
    FAKE_CALL(ncclInternalError);
    *version = NCCL_VERSION_CODE;
    return ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId)
{
    FAKE_CALL(ncclSystemError);
    int file = memfd_create("fake-nccl", MFD_CLOEXEC);
    FAKE_REQUIRE(file >= 0 && ftruncate(file, sizeof(fake_world)) == 0, "no shared memory");
    (void)snprintf(uniqueId->internal, sizeof uniqueId->internal, "/proc/%d/fd/%d", getpid(), file);
    return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank,
                                    ncclConfig_t *config)
{
    FAKE_CALL(ncclSystemError);
    FAKE_REQUIRE(rank >= 0 && rank < nranks && nranks <= FAKE_RANKS, "no such rank, or too many");
    int file = open(commId.internal, O_RDWR | O_CLOEXEC);
    FAKE_REQUIRE(file >= 0, "the id is not the first rank's");
    fake_world *world = mmap(NULL, sizeof *world, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    FAKE_REQUIRE(world != MAP_FAILED, "no shared memory");
    close(file);
    *comm = join((struct ncclComm){world, nranks, rank}, 0, rank, config);
    fake_tally("leaked_communicators", 1);
    return ncclInProgress;
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t *newcomm,
                           ncclConfig_t *config)
{
    FAKE_CALL(ncclSystemError);
    check_ready(comm);
    FAKE_REQUIRE(comm->split == 0 && color >= 0, "only splits of the whole world are modelled");
    FAKE_REQUIRE(getenv("NCCL_LAUNCH_ORDER_IMPLICIT"), "two communicators' kernels can deadlock");
    struct ncclComm child = {comm->world, comm->world_size, comm->world_rank, ++comm->splits};
    comm->child = join(child, color, key, config);
    comm->child_out = newcomm;
    *newcomm = NULL;
    return ncclInProgress;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm)
{
    FAKE_CALL(ncclSystemError);
    check_ready(comm);
    FAKE_REQUIRE(comm->completed == comm->issued,
                 "it would wait for collectives without a deadline");
    joiner(comm, comm->world_rank)->finalized = true;
    comm->stage = FAKE_FINALIZING;
    return ncclInProgress;
}

static void bury(ncclComm_t comm)
{
    check_live(comm);
    comm->dead = true;
    if (pending_count > 0 && pending[0].comm == comm)
        pending_count = 0;
    fake_tally("leaked_communicators", -1);
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    FAKE_CALL(ncclSystemError);
    bury(comm);
    FAKE_REQUIRE(comm->stage == FAKE_FINALIZED, "it would block, as it is not finalized");
    return ncclSuccess;
}

/* It frees memory, and so waits for the GPU: for ever, if another communicator is stuck. */
ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    FAKE_CALL(ncclSystemError);
    bury(comm);
    group_aborts = in_group;
    if (!in_group)
        fake_synchronize();
    return ncclSuccess;
}

/* NOLINTBEGIN(readability-redundant-declaration): nccl.h gives these two no prototype */
ncclResult_t ncclGroupStart(void);
ncclResult_t ncclGroupEnd(void);
/* NOLINTEND(readability-redundant-declaration) */

ncclResult_t ncclGroupStart(void)
{
    FAKE_CALL(ncclInternalError);
    FAKE_REQUIRE(!in_group, "a group was left open");
    in_group = true;
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void)
{
    bool was_open = in_group;
    bool aborts = group_aborts;
    in_group = group_aborts = false;
    FAKE_CALL(ncclInternalError);
    if (!was_open)
        return ncclInvalidUsage;
    if (aborts)
        fake_synchronize();
    return pending_count > 0 ? ncclInProgress : ncclSuccess;
}

static ncclResult_t issue(fake_collective call, ncclRedOp_t op)
{
    check_ready(call.comm);
    FAKE_REQUIRE(op == ncclSum, "only sums are modelled");
    FAKE_REQUIRE(pending_count == 0 || (pending[0].comm == call.comm && pending_count < FAKE_RANKS),
                 "an earlier call is still in progress");
    fake_check_collective(&call);
    call.seq = ++call.comm->issued;
    pending[pending_count++] = call;
    return in_group ? ncclSuccess : ncclInProgress;
}

#define COLLECTIVE(kind, root, count)                                                              \
    (fake_collective)                                                                              \
    {                                                                                              \
        {kind, datatype, root, count}, sendbuff, recvbuff, comm, stream,                           \
            fake_is_chosen_call("FAKE_GPU_STALL", __func__),                                       \
            fake_is_chosen_call("FAKE_GPU_CORRUPT", __func__)                                      \
    }

ncclResult_t ncclAllGather(const void *sendbuff, void *recvbuff, size_t sendcount,
                           ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream)
{
    FAKE_CALL(ncclSystemError);
    return issue(COLLECTIVE(FAKE_ALL_GATHER, 0, sendcount), ncclSum);
}

ncclResult_t ncclReduceScatter(const void *sendbuff, void *recvbuff, size_t recvcount,
                               ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                               cudaStream_t stream)
{
    FAKE_CALL(ncclSystemError);
    return issue(COLLECTIVE(FAKE_REDUCE_SCATTER, 0, recvcount), op);
}

ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                           cudaStream_t stream)
{
    FAKE_CALL(ncclSystemError);
    return issue(COLLECTIVE(FAKE_ALL_REDUCE, 0, count), op);
}

ncclResult_t ncclBroadcast(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, int root, ncclComm_t comm, cudaStream_t stream)
{
    FAKE_CALL(ncclSystemError);
    return issue(COLLECTIVE(FAKE_BROADCAST, root, count), ncclSum);
}

const char *ncclGetErrorString(ncclResult_t result)
{
    return result == ncclInvalidUsage ? "invalid usage" : "a failure on demand";
}

const char *ncclGetLastError(ncclComm_t comm)
{
    (void)comm;
    return last_error;
}
