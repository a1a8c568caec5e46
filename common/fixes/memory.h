/* Remedies for a GPU that runs out of memory, the cheapest first. */
#ifndef SS_FIXES_MEMORY_H
#define SS_FIXES_MEMORY_H

#include "common/fixes/remedy.h"

void ss_advise_on_gpu_memory(ss_advice *advice);
void ss_offer_table_units(ss_advice *advice);

#endif
