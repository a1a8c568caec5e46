/* A rehearsal's facts, in the terms of the user's script. */
#ifndef SS_SCRIPT_RESULT_H
#define SS_SCRIPT_RESULT_H

#include "common/findings/result.h"
#include "common/findings/script/rehearsal.h"

/* Also gives the plan's frames of the user's code their source lines. */
ss_result *ss_rehearsal_result(ss_arena *arena, const ss_rehearsal *rehearsal);

#endif
