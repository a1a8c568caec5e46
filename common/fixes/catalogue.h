/* Which remedies each kind of finding calls for. */
#ifndef SS_FIXES_CATALOGUE_H
#define SS_FIXES_CATALOGUE_H

#include "common/fixes/remedy.h"

/* Best first. They live in `arena`, and outlive the result. */
ss_remedies ss_list_remedies(ss_arena *arena, const ss_result *result, const ss_finding *finding);

#endif
