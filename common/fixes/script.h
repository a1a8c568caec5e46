/* Remedies in the order of the script, and in how it calls the model. */
#ifndef SS_FIXES_SCRIPT_H
#define SS_FIXES_SCRIPT_H

#include "common/fixes/remedy.h"

void ss_offer_late_optimizer(ss_advice *advice);
void ss_offer_state_before_forwards(ss_advice *advice);
void ss_advise_on_call(ss_advice *advice, size_t number);

#endif
