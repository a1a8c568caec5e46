/* Remedies for what PyTorch or its libraries raise. */
#ifndef SS_FIXES_SETTINGS_H
#define SS_FIXES_SETTINGS_H

#include "common/fixes/remedy.h"

void ss_advise_on_exception(ss_advice *advice);

#endif
