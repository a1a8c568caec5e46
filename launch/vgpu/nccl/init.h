/* Making communicators. Results are NCCL's statuses. */
#ifndef SS_VGPU_NCCL_INIT_H
#define SS_VGPU_NCCL_INIT_H

#include "launch/vgpu/api/nccl.h"

ncclUniqueId ss_nccl_unique_id(void);

/* These wait for the other ranks: at once, at the end of the group, or, if the communicator is
 * non-blocking, when it is first asked about. */
int ss_comm_join(ncclComm_t *comm_out, int size, const ncclUniqueId *id, int rank,
                 const ncclConfig_t *config);
int ss_comm_join_all(ncclComm_t *comms, int count, const int *ordinals);
int ss_comm_split(ncclComm_t parent, int color, int key, ncclComm_t *comm_out,
                  const ncclConfig_t *config);

#endif
