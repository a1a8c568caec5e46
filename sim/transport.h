/* Calls among virtual ranks, however they are spread over the MPI processes. MPI only ever gets
 * point-to-point messages whose sizes both ends derive from one matched call, and reductions are
 * made here, in the members' order, so results do not depend on the number of processes. */
#ifndef SS_SIM_TRANSPORT_H
#define SS_SIM_TRANSPORT_H

#include "common/exec/backend.h"

typedef struct ss_transport ss_transport;

ss_transport *ss_transport_create(const ss_backend_setup *setup);

/* Collective among the processes that play the transfer's members. */
void ss_transport_move(ss_transport *transport, const ss_transfer *transfer);

#endif
