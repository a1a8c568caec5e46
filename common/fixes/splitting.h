/* Remedies for a tensor-parallel plan that the model cannot follow. */
#ifndef SS_FIXES_SPLITTING_H
#define SS_FIXES_SPLITTING_H

#include "common/fixes/remedy.h"

void ss_advise_on_splits(ss_advice *advice, const ss_fault *fault);

#endif
