/* Events. Results are CUDA's statuses. */
#ifndef SS_VGPU_CORE_EVENTS_H
#define SS_VGPU_CORE_EVENTS_H

#include "launch/vgpu/core/streams.h"

int ss_event_create(cudaEvent_t *event_out, unsigned flags);
int ss_event_destroy(cudaEvent_t event);
int ss_event_record(cudaEvent_t event, cudaStream_t stream);
int ss_event_wait(cudaStream_t stream, cudaEvent_t event);
int ss_event_query(cudaEvent_t event);
int ss_event_synchronize(cudaEvent_t event);
int ss_event_elapsed(float *milliseconds, cudaEvent_t start, cudaEvent_t end);

/* The protocol's numbers, under the lock. They are reused, so the coordinator's tables stay small.
 */
uint32_t ss_event_number_take(void);
void ss_event_number_return(uint32_t number);

/* Whether it is done. Asking costs no simulated time, so a host that does nothing else is at last
 * made to wait. */
bool ss_event_number_poll(uint32_t number);

#endif
