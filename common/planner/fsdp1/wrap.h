/* Making FSDP1's units (torch/distributed/fsdp/_init_utils.py): each is moved to the GPU whole,
 * synchronised if the job asks, flattened, and cut down to this rank's shard. */
#ifndef SS_PLANNER_FSDP1_WRAP_H
#define SS_PLANNER_FSDP1_WRAP_H

#include "common/planner/fsdp1/state.h"

void ss_fsdp1_wrap(ss_planner *p);

#endif
