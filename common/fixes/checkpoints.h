/* Remedies for a save or a load that does not fit. */
#ifndef SS_FIXES_CHECKPOINTS_H
#define SS_FIXES_CHECKPOINTS_H

#include "common/fixes/remedy.h"

/* False if the action is no save or load, or is as lean as can be. */
bool ss_advise_on_checkpoint(ss_advice *advice, bool on_host);

#endif
