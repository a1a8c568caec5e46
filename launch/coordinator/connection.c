#include "launch/coordinator/connection.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "launch/process/inspect.h"

#define READ_BYTES 65536

ss_status ss_connection_listen(const char *path, int *socket_out, ss_error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    SS_INVARIANT(strlen(path) < sizeof address.sun_path);
    (void)snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int handle = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (handle >= 0 && bind(handle, (struct sockaddr *)&address, sizeof address) == 0 &&
        listen(handle, SOMAXCONN) == 0) {
        *socket_out = handle;
        return SS_OK;
    }
    ss_status status = ss_fail(err, SS_ESYSTEM, "cannot listen at %s: %s", path, strerror(errno));
    if (handle >= 0)
        close(handle);
    return status;
}

ss_connection ss_connection_open(ss_arena *arena, int socket)
{
    struct ucred peer = {0};
    socklen_t length = sizeof peer;
    (void)getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &length);
    return (ss_connection){.socket = socket,
                           .pid = peer.pid,
                           .pidfd = ss_process_hold(peer.pid),
                           .input.arena = arena};
}

void ss_connection_close(const ss_connection *connection)
{
    close(connection->socket);
    if (connection->pidfd >= 0)
        close(connection->pidfd);
}

void ss_connection_note_hang_up(ss_connection *connection)
{
    if (!connection->has_hung_up)
        connection->has_status =
            ss_process_status(connection->pid, connection->pidfd, &connection->status);
    connection->has_hung_up = true;
}

void ss_connection_receive(ss_connection *connection)
{
    char bytes[READ_BYTES];
    ss_text *input = &connection->input;
    ssize_t length = recv(connection->socket, bytes, sizeof bytes, MSG_DONTWAIT);
    if (length < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (length <= 0) {
        ss_connection_note_hang_up(connection);
        connection->is_drained = true;
        return;
    }
    if (connection->next) {
        input->length -= connection->next;
        memmove(input->bytes, input->bytes + connection->next, input->length);
        connection->next = 0;
    }
    ss_text_append(input, bytes, length);
}

bool ss_connection_peek(const ss_connection *connection, ss_record *record_out,
                        const char **data_out)
{
    size_t left = connection->input.length - connection->next;
    if (left < sizeof *record_out)
        return false;
    memcpy(record_out, connection->input.bytes + connection->next, sizeof *record_out);
    *data_out = connection->input.bytes + connection->next + sizeof *record_out;
    return left - sizeof *record_out >= record_out->data_bytes;
}

void ss_connection_consume(ss_connection *connection, const ss_record *record)
{
    connection->next += sizeof *record + record->data_bytes;
}

/* The process is reading, so this does not wait for long. A signal ends the launch anyway. */
static bool send_all(int socket, const char *bytes, size_t length)
{
    while (length) {
        ssize_t sent = send(socket, bytes, length, MSG_NOSIGNAL);
        if (sent < 0)
            return false;
        bytes += sent;
        length -= sent;
    }
    return true;
}

void ss_connection_reply(const ss_connection *connection, const ss_reply *reply, const void *data)
{
    if (send_all(connection->socket, (const char *)reply, sizeof *reply))
        (void)send_all(connection->socket, data, reply->data_bytes);
}
