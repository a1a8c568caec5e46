/* Deciding how much of the parameters' payload a run carries, and whether it can be made at all. */
#ifndef SS_PAYLOAD_PREPARE_H
#define SS_PAYLOAD_PREPARE_H

#include "common/payload/state.h"

/* Collective. Choose the stride, refuse a run that cannot be made, and set up its files and checks.
 */
ss_status ss_payload_prepare(ss_executor *x);

#endif
