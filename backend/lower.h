/* A plan's calls as NCCL's, the way PyTorch's ProcessGroupNCCL makes them. */
#ifndef SS_BACKEND_LOWER_H
#define SS_BACKEND_LOWER_H

#include "backend/state.h"

#define SS_TOKEN_CELLS 4 /* two tokens, each aligned for NCCL's vector loads */

/* Append this rank's calls, without their stream, to the backend's group. Returns the bytes of the
 * whole buffer, as nccl-tests counts them. */
uint64_t ss_lower(ss_backend *backend, const ss_transfer *transfer);

#endif
