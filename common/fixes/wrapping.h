/* Remedies in the wrap policy. */
#ifndef SS_FIXES_WRAPPING_H
#define SS_FIXES_WRAPPING_H

#include "common/fixes/remedy.h"

const char *ss_name_pattern(ss_arena *arena, const char *name); /* "layers.3.mlp": "layers.*.mlp" */
void ss_set_block_wrapping(ss_advice *advice);
void ss_offer_block_wrapping(ss_advice *advice, const char *remark);
void ss_offer_present_classes(ss_advice *advice);
void ss_offer_own_units(ss_advice *advice, const ss_strings *patterns, const char *what);
void ss_offer_real_weights(ss_advice *advice);
void ss_advise_on_ties(ss_advice *advice);

#endif
