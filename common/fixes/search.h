/* Proving fixes by simulating them. */
#ifndef SS_FIXES_SEARCH_H
#define SS_FIXES_SEARCH_H

#include "common/fixes/remedy.h"

/* Give each finding the fixes that hold up. Without a job there are none. */
void ss_prove_fixes(ss_arena *arena, ss_result *result);

/* All of these at once, under one title. */
ss_fix ss_remedies_as_fix(ss_arena *arena, const ss_remedies *stack);

#endif
