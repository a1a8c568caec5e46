/* Bytes between processes. Messages from one process to another carry no tag, so both must post
 * them in the same order. A message of no bytes is left out at both ends. */
#ifndef SS_SIM_MESSAGES_H
#define SS_SIM_MESSAGES_H

#include "common/base/arena.h"

typedef struct ss_messages ss_messages;

ss_messages *ss_messages_create(ss_arena *arena);
void ss_post_send(ss_messages *messages, const void *data, uint64_t bytes, uint32_t process);
void ss_post_receive(ss_messages *messages, void *data, uint64_t bytes, uint32_t process);

/* Wait for all that has been posted. */
void ss_messages_complete(ss_messages *messages);

#endif
