/* Remedies for a node that runs out of host memory. */
#ifndef SS_FIXES_HOST_H
#define SS_FIXES_HOST_H

#include "common/fixes/remedy.h"

void ss_advise_on_host_memory(ss_advice *advice);

#endif
