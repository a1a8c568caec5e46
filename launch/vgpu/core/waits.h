/* The host's waits for streams. Results are CUDA's statuses. */
#ifndef SS_VGPU_CORE_WAITS_H
#define SS_VGPU_CORE_WAITS_H

#include "launch/vgpu/core/streams.h"

int ss_stream_query(cudaStream_t stream);
int ss_stream_synchronize(cudaStream_t stream);
int ss_device_synchronize(ss_device *device); /* NULL is the thread's */

#endif
