/* A collective that failed, against the plan. */
#ifndef SS_DIAGNOSE_ALIGN_STALL_H
#define SS_DIAGNOSE_ALIGN_STALL_H

#include "common/diagnose/aligner.h"

/* Each judges the root cause, and says what it sees. */
bool ss_align_group_size(const ss_aligner *a);
ss_fit ss_align_stall(const ss_aligner *a);

#endif
