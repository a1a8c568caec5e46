/* One process's socket. */
#ifndef SS_LAUNCH_CONNECTION_H
#define SS_LAUNCH_CONNECTION_H

#include <sys/types.h>

#include "common/base/text.h"
#include "launch/protocol.h"

typedef struct ss_connection {
    int socket, pidfd;
    pid_t pid;
    ss_text input; /* what has arrived; records start at `next` */
    size_t next;
    bool has_hung_up, is_drained;
    bool has_status;
    int status; /* of the process, once it has hung up */
} ss_connection;

ss_status ss_connection_listen(const char *path, int *socket_out, ss_error *err);

ss_connection ss_connection_open(ss_arena *arena, int socket);
void ss_connection_close(const ss_connection *connection);

void ss_connection_receive(ss_connection *connection); /* never waits */
void ss_connection_note_hang_up(ss_connection *connection);

/* The next record, if it has all arrived. Its data lasts until more is received. */
bool ss_connection_peek(const ss_connection *connection, ss_record *record_out,
                        const char **data_out);
void ss_connection_consume(ss_connection *connection, const ss_record *record);

/* A process that has gone is not answered. */
void ss_connection_reply(const ss_connection *connection, const ss_reply *reply, const void *data);

#endif
