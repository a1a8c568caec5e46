/* Carrying the parameters' payload through a call. */
#ifndef SS_PAYLOAD_CALLS_H
#define SS_PAYLOAD_CALLS_H

#include "common/payload/state.h"

void ss_payload_transfer(ss_executor *x, const ss_parties *parties);

/* The bytes that cross from one rank to another in all the parties' instances, as a ring would send
 * them. */
uint64_t ss_payload_bytes_moved(const ss_executor *x, const ss_parties *parties);

#endif
