/* DistributedDataParallel (torch/nn/parallel/distributed.py and c10d's reducer.cpp). Every rank
 * keeps the whole model. Gradients are copied into buckets as they arrive, and full buckets are
 * reduced in order while backward goes on. */
#ifndef SS_PLANNER_DDP_RUNTIME_H
#define SS_PLANNER_DDP_RUNTIME_H

#include "common/planner/planner.h"

void ss_ddp_wrap(ss_planner *p);
void ss_ddp_root_pre_forward(ss_planner *p, bool whole);
int32_t ss_ddp_find_weight(ss_planner *p, int32_t parameter, ss_fault_kind *fault_out);
void ss_ddp_take_gradient(ss_planner *p, int32_t weight, int32_t gradient);
void ss_ddp_final_callback(ss_planner *p);

#endif
