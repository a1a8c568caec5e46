/* The payload of an annotated plan: weights, gradients and optimizer state, stepped for real. It
 * follows each rank in program order, so every call must end before its host goes on. */
#ifndef SS_PAYLOAD_PARAMETERS_H
#define SS_PAYLOAD_PARAMETERS_H

#include "common/payload/run.h"

const ss_observer *ss_parameters_observer(ss_arena *arena, const ss_payload_options *options);

#endif
