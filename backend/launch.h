/* Putting the payload's kernels and the layers' stand-ins on a stream. */
#ifndef SS_BACKEND_LAUNCH_H
#define SS_BACKEND_LAUNCH_H

#include "backend/state.h"

/* Load every kernel now: loading one on first use waits for the whole GPU. */
ss_status ss_launch_preload(ss_error *err);

ss_status ss_launch_kernel(ss_backend *backend, uint16_t stream, const ss_kernel *kernel,
                           ss_error *err);
ss_status ss_launch_copy(ss_backend *backend, uint16_t stream, void *target, const void *source,
                         uint64_t bytes, ss_error *err);

/* An SS_OP_COMPUTE: its matrix products, or else a sweep over its operands. */
ss_status ss_launch_compute(ss_backend *backend, const ss_op *op, const ss_operand *operands,
                            ss_error *err);

#endif
