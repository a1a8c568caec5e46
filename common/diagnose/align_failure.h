/* An exception or a lack of memory, against the simulation. */
#ifndef SS_DIAGNOSE_ALIGN_FAILURE_H
#define SS_DIAGNOSE_ALIGN_FAILURE_H

#include "common/diagnose/aligner.h"

/* Judge the root cause, and say what is seen. */
ss_fit ss_align_failure(const ss_aligner *a);

#endif
