/* One collective on one instance of a communicator, whose members may be spread over the processes
 * in any way. */
#ifndef SS_SIM_COLLECTIVES_H
#define SS_SIM_COLLECTIVES_H

#include "common/exec/backend.h"
#include "sim/messages.h"

typedef struct ss_collectives ss_collectives;

ss_collectives *ss_collectives_create(const ss_backend_setup *setup, ss_messages *messages);

/* `ranks` and `members` go by index; a member is NULL where another process plays it. */
void ss_collectives_run(ss_collectives *collectives, const ss_transfer *transfer,
                        const uint32_t *ranks, const ss_member *const *members, uint32_t size);

#endif
