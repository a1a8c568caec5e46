/* Remedies for ranks whose calls or weights differ. */
#ifndef SS_FIXES_SCHEDULE_H
#define SS_FIXES_SCHEDULE_H

#include "common/fixes/remedy.h"

void ss_advise_on_collective(ss_advice *advice);
void ss_advise_on_replicas(ss_advice *advice);

#endif
