/* The descriptors of cuDNN's graph API. One engine, with no knobs and no workspace, runs every
 * graph, so what is set need not be kept. Attention's backward has a workspace all the same, which
 * PyTorch's cuDNN frontend sizes. Results are cuDNN's statuses. */
#ifndef SS_VGPU_CUDNN_BACKEND_H
#define SS_VGPU_CUDNN_BACKEND_H

#include <stdbool.h>

#include "launch/vgpu/api/cudnn.h"

cudnnBackendDescriptor_t ss_backend_create(int type);
int ss_backend_set(cudnnBackendDescriptor_t descriptor, int64_t count, const void *elements);
int ss_backend_get(cudnnBackendDescriptor_t descriptor, int name, int type, int64_t capacity,
                   int64_t *count, void *elements);
int ss_backend_finalize(cudnnBackendDescriptor_t descriptor);
bool ss_backend_can_execute(cudnnBackendDescriptor_t plan, cudnnBackendDescriptor_t pack);

#endif
