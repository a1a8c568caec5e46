/* Choosing the pattern for a dtype. */
#ifndef SS_PAYLOAD_PATTERN_FORMAT_H
#define SS_PAYLOAD_PATTERN_FORMAT_H

#include "common/payload/pattern_element.h"

ss_pattern ss_pattern_moved(ss_dtype dtype);

/* Of the result; set `member` for an input. */
ss_pattern ss_pattern_reduced_by(ss_dtype dtype, ss_reduction reduction, uint32_t ranks);

#endif
