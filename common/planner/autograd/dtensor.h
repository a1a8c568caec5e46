/* Under tensor parallelism, which values are DTensors. The first operator to mix them with plain
 * tensors raises, as OpDispatcher.unwrap_to_op_info() does. */
#ifndef SS_PLANNER_AUTOGRAD_DTENSOR_H
#define SS_PLANNER_AUTOGRAD_DTENSOR_H

#include "common/planner/autograd/tape.h"

/* In rising order: an operator's output gets its operands' highest. */
typedef enum ss_tensor_kind {
    SS_TENSOR_CONSTANT, /* plain, and made from no weight, so the same for every head */
    SS_TENSOR_PLAIN,
    SS_TENSOR_SLICE, /* plain, and only this rank's columns */
    SS_TENSOR_DTENSOR
} ss_tensor_kind;

void ss_check_dtensors(ss_planner *p, const ss_graph_node *node);

#endif
