/* What each of a plan's operations does to the parameters' payload. */
#ifndef SS_PAYLOAD_APPLY_H
#define SS_PAYLOAD_APPLY_H

#include "common/payload/state.h"

void ss_payload_apply(ss_rank_state *played, const ss_op *op);

/* Every process keeps count of each class's steps and updates. */
void ss_payload_begin_action(const ss_class_state *c);
void ss_payload_count(const ss_class_state *c, const ss_op *op);

#endif
