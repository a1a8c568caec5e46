#include "sim/messages.h"

#include <mpi.h>

#include "common/base/size.h"
#include "sim/launch.h"

#define MESSAGE_BYTES SS_GIB /* MPI counts in ints */

struct ss_messages {
    ss_arena *arena;
    SS_VEC(MPI_Request) requests;
};

ss_messages *ss_messages_create(ss_arena *arena)
{
    ss_messages *messages = SS_NEW(arena, ss_messages, 1);
    messages->arena = arena;
    return messages;
}

static MPI_Request *new_request(ss_messages *messages)
{
    SS_PUSH(messages->arena, messages->requests, MPI_REQUEST_NULL);
    return &messages->requests.at[messages->requests.count - 1];
}

void ss_post_send(ss_messages *messages, const void *data, uint64_t bytes, uint32_t process)
{
    for (uint64_t done = 0; done < bytes; done += MESSAGE_BYTES)
        ss_mpi_check(MPI_Isend((const char *)data + done, (int)ss_min(bytes - done, MESSAGE_BYTES),
                               MPI_BYTE, (int)process, 0, MPI_COMM_WORLD, new_request(messages)));
}

void ss_post_receive(ss_messages *messages, void *data, uint64_t bytes, uint32_t process)
{
    for (uint64_t done = 0; done < bytes; done += MESSAGE_BYTES)
        ss_mpi_check(MPI_Irecv((char *)data + done, (int)ss_min(bytes - done, MESSAGE_BYTES),
                               MPI_BYTE, (int)process, 0, MPI_COMM_WORLD, new_request(messages)));
}

void ss_messages_complete(ss_messages *messages)
{
    if (messages->requests.count)
        ss_mpi_check(
            MPI_Waitall((int)messages->requests.count, messages->requests.at, MPI_STATUSES_IGNORE));
    messages->requests.count = 0;
}
