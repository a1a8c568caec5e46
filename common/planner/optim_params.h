/* The model's own tensors, from the host to the GPUs, and their reduced gradients. */
#ifndef SS_PLANNER_OPTIM_PARAMS_H
#define SS_PLANNER_OPTIM_PARAMS_H

#include "common/planner/planner.h"

/* Build the model on the host or on meta, with a master for each weight. An earlier model is freed
 * unless the optimizer still holds its parameters. */
void ss_build_model(ss_planner *p);

/* Bring a whole weight, or one of the model's buffers, to its GPU if it is not there yet. */
int32_t ss_materialize_weight(ss_planner *p, int32_t weight);
int32_t ss_materialize_buffer(ss_planner *p, int32_t index);
void ss_move_model(ss_planner *p);

/* FSDP has replaced a weight by a shard; the whole tensor goes, unless the optimizer holds it. */
void ss_retire_weight(ss_planner *p, int32_t weight);

/* A master for a new shard, on the host under cpu_offload; takes over `shard`. */
ss_master ss_shard_master(ss_planner *p, int32_t shard, int32_t weight);

/* Make FSDP's shards the model's masters. `master_of` has been set by the caller. */
void ss_adopt_masters(ss_planner *p, ss_masters *shards);

/* Hand the sum that a reduction left in `reduced` to the masters that `indices` names: averaged, in
 * their dtype, on their device, and added to any gradient that they have. Takes over `reduced`. */
void ss_deliver_gradient(ss_planner *p, const int32_t *indices, size_t count, int32_t reduced);

#endif
