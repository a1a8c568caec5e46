/* Which device a thread uses, in the runtime's terms and the driver's. */
#ifndef SS_VGPU_CUDA_CONTEXTS_H
#define SS_VGPU_CUDA_CONTEXTS_H

#include "launch/vgpu/core/devices.h"

int ss_get_device(int *ordinal);
int ss_set_device(int ordinal);

int ss_context_state(int ordinal, unsigned *flags, int *is_active);
int ss_context_retain(CUcontext *context, int ordinal);
int ss_context_push(CUcontext context);
int ss_context_pop(CUcontext *context);
int ss_context_device(int *ordinal, CUcontext context); /* NULL is the thread's */

int ss_can_access_peer(int *can, int ordinal, int peer);
int ss_enable_peer(int peer);

int ss_get_limit(size_t *value, int limit);
int ss_set_limit(int limit, size_t value);

#endif
