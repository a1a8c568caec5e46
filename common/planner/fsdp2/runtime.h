/* FSDP2's forward and backward (_fsdp_param_group.py, _fsdp_state.py and _fsdp_collectives.py).
 *
 * A unit's pre-backward hook, on its results, unshards it and its predecessor. Its post-backward
 * hook, on its inputs, reshards it and reduces. FSDP2 never calls record_stream(): a buffer that
 * another stream uses is kept until its own stream has waited for that use. */
#ifndef SS_PLANNER_FSDP2_RUNTIME_H
#define SS_PLANNER_FSDP2_RUNTIME_H

#include "common/planner/fsdp2/state.h"

void ss_fsdp2_root_pre_forward(ss_planner *p, bool whole);
void ss_fsdp2_root_post_forward(ss_planner *p);
void ss_fsdp2_pre_forward(ss_planner *p, int32_t unit, const ss_graph_node *entry);
void ss_fsdp2_post_forward(ss_planner *p, int32_t unit, const ss_graph_node *entry,
                           const ss_graph_node *exit);
int32_t ss_fsdp2_find_weight(ss_planner *p, int32_t parameter, ss_fault_kind *fault_out);
void ss_fsdp2_take_gradient(ss_planner *p, int32_t weight, int32_t gradient);
void ss_fsdp2_final_callback(ss_planner *p);
void ss_fsdp2_summon(ss_planner *p, int32_t unit);
void ss_fsdp2_reshard(ss_planner *p, int32_t unit);

#endif
