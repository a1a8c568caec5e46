/* What saves and loads have in common, whatever the engine. */
#ifndef SS_PLANNER_STATE_DICT_H
#define SS_PLANNER_STATE_DICT_H

#include "common/planner/planner.h"

/* Plan a whole save_model, save_optimizer, load_model or load_optimizer. */
void ss_save_or_load(ss_planner *p, const ss_action *action);

/* Read the values of a load_model that came before wrapping, now that the shards exist. */
void ss_finish_early_load(ss_planner *p);

void ss_emit_file(ss_planner *p, ss_op_kind kind, ss_content content, int32_t buffer);

/* Write every parameter's own buffers, as a save without gathers does. */
void ss_write_weights(ss_planner *p);
void ss_write_moments(ss_planner *p);

/* An entry of a state dict, which lives until the action ends. */
void ss_keep_entry(ss_planner *p, int32_t parameter, ss_dtype dtype, uint64_t numel, bool on_host);

/* One rank's rows of a parameter, as a sharded state dict holds them. */
uint64_t ss_sharded_numel(const ss_planner *p, int32_t parameter);

/* Gather weights or a moment from each rank's `part` into a new buffer, which is returned. */
int32_t ss_gather_state(ss_planner *p, ss_content content, int32_t part);

#endif
