/* Lining evidence up with the plan of the job that it is said to come from. */
#ifndef SS_DIAGNOSE_ALIGN_H
#define SS_DIAGNOSE_ALIGN_H

#include "common/diagnose/diagnosis.h"

/* Simulate the job, and set the diagnosis's `fit` and `alignment`. Only if the job fails just as
 * the evidence shows does the root cause take over the job's cause and proved fixes. */
ss_status ss_diagnosis_align(ss_arena *arena, const ss_job *job, ss_diagnosis *diagnosis,
                             ss_error *err);

#endif
