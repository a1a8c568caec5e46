/* Lining evidence up with the plan of the job that it is said to come from. */
#ifndef SS_DIAGNOSE_ALIGN_H
#define SS_DIAGNOSE_ALIGN_H

#include "common/base/text.h"
#include "common/diagnose/diagnosis.h"
#include "common/findings/result.h"

/* Rehearse the job, and set the diagnosis's `fit` and `alignment`. Only if the job fails just as
 * the evidence shows does the root cause take over the job's cause and proved fixes. */
ss_status ss_diagnosis_align(ss_arena *arena, const ss_job *job, ss_diagnosis *diagnosis,
                             ss_error *err);

/* For the files of this folder. */

typedef struct ss_aligner {
    ss_arena *arena;
    const ss_result *result;
    ss_diagnosis *diagnosis;
} ss_aligner;

/* Each judges the root cause, and says what it sees. */
bool ss_align_group_size(const ss_aligner *a);
ss_fit ss_align_stall(const ss_aligner *a);
ss_fit ss_align_failure(const ss_aligner *a);

void ss_align_say(const ss_aligner *a, const char *format, ...) SS_PRINTF(2, 3);
void ss_align_blame(const ss_aligner *a, ss_ranks culprits);

#endif
