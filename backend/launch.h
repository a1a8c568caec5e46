/* Putting kernels and copies on a stream. */
#ifndef SS_BACKEND_LAUNCH_H
#define SS_BACKEND_LAUNCH_H

#include "backend/state.h"
#include "common/payload/kernel.h"

/* Load every kernel now: loading one on first use waits for the whole GPU. */
ss_status ss_launch_preload(ss_error *err);

ss_status ss_launch_kernel(ss_backend *backend, uint16_t stream, const ss_kernel *kernel,
                           ss_error *err);
ss_status ss_launch_copy(ss_backend *backend, uint16_t stream, void *target, const void *source,
                         uint64_t bytes, ss_error *err);

/* An entry point of kernels.h, with as many of the threads as the GPU can use. */
ss_status ss_launch_entry(ss_backend *backend, uint16_t stream, const void *entry, void *argument,
                          uint64_t wanted_threads, ss_error *err);

#endif
