/* The payload of a plan that has no parameters: patterned bytes in every call, at the true sizes or
 * a sample of them, each checked where it arrives. */
#ifndef SS_PAYLOAD_PATTERN_H
#define SS_PAYLOAD_PATTERN_H

#include "common/payload/run.h"

const ss_observer *ss_pattern_payload(ss_arena *arena, const ss_payload_options *options);

#endif
