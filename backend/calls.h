/* Putting calls on their streams. All are made under SS_WATCHED. */
#ifndef SS_BACKEND_CALLS_H
#define SS_BACKEND_CALLS_H

#include "backend/state.h"

/* A group's calls are only noted; NCCL gets them all at its end. */
void ss_calls_start_group(ss_backend *backend);
ss_status ss_calls_add(ss_backend *backend, const ss_transfer *transfer, ss_error *err);
ss_status ss_calls_end_group(ss_backend *backend, ss_error *err);

/* As one group. On return they are in their streams. In lockstep all ranks call it, if need be
 * with no calls. */
ss_status ss_calls_launch(ss_backend *backend, const ss_nccl_call *calls, size_t count,
                          ss_error *err);

void ss_calls_close(ss_backend *backend);

#endif
