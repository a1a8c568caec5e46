/* What the parts of an alignment share. */
#ifndef SS_DIAGNOSE_ALIGNER_H
#define SS_DIAGNOSE_ALIGNER_H

#include "common/base/text.h"
#include "common/diagnose/diagnosis.h"
#include "common/findings/result.h"

typedef struct ss_aligner {
    ss_arena *arena;
    const ss_result *result;
    ss_diagnosis *diagnosis;
} ss_aligner;

void ss_align_say(const ss_aligner *a, const char *format, ...) SS_PRINTF(2, 3);
void ss_align_blame(const ss_aligner *a, ss_ranks culprits);

#endif
