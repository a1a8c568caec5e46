/* The same job with no layout at all: plain arrays by weight, stepped from the job's own program.
 * It shares with the plan only the arithmetic, and what wrapping did to ties. Each process keeps a
 * stretch of every weight. */
#ifndef SS_PAYLOAD_REFERENCE_H
#define SS_PAYLOAD_REFERENCE_H

#include "common/checkpoint/persist.h"

#define SS_FINAL_WEIGHTS UINT64_MAX /* folded into a key, where a gradient's has the step */

typedef struct ss_reference ss_reference;

ss_reference *ss_reference_create(ss_arena *arena, const ss_plan *plan, const uint64_t *weight_keys,
                                  uint64_t stride, const ss_peers *peers);

ss_status ss_reference_read_initial(ss_reference *reference, ss_persist *persist, ss_error *err);

/* Collective: catch up with the first `steps_taken` steps, then read the load that is open. */
ss_status ss_reference_load(ss_reference *reference, uint64_t steps_taken, ss_action_kind kind,
                            const ss_training_state *training, ss_persist *persist, ss_error *err);

/* Collective: take the remaining steps. By weight, the checksums of all its reduced gradients and
 * of its final values. */
void ss_reference_conclude(ss_reference *reference, const uint64_t **gradients_out,
                           const uint64_t **weights_out);

/* By weight: whether the loss depends on it, with the modules that `skipped` names left out. */
const bool *ss_weights_reached(ss_arena *arena, const ss_plan *plan, const ss_strings *skipped);

#endif
