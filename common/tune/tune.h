/* The fastest settings that pass, and how far the job can be stretched. docs/tune.md has the rules.
 */
#ifndef SS_TUNE_TUNE_H
#define SS_TUNE_TUNE_H

#include "common/tune/tuning.h"

/* `by_libraries`: accelerate, the Trainer or axolotl runs the job, so what they cannot do is left
 * out. */
ss_tuning ss_tune(ss_arena *arena, const ss_result *given, bool by_libraries);

#endif
