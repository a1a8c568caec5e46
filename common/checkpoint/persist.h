/* The files behind saves, loads and `model.weights`, as the executor sees them: runs of a weight's
 * elements, whatever the layout that they come from or go to. */
#ifndef SS_CHECKPOINT_PERSIST_H
#define SS_CHECKPOINT_PERSIST_H

#include "common/base/peers.h"
#include "common/planner/annotation.h"

typedef struct ss_persist ss_persist;

/* A run of elements in host memory. */
typedef struct ss_piece {
    ss_content content;
    int32_t weight;
    uint64_t first, count;
    ss_dtype dtype;
    void *data;
} ss_piece;

/* Collective. `folder` is NULL if only `model.weights` is to be read. */
ss_status ss_persist_create(ss_arena *arena, const ss_plan *plan, const char *folder,
                            const ss_peers *peers, ss_persist **persist_out, ss_error *err);

/* Local. Drops whatever was not committed. Accepts NULL. */
void ss_persist_destroy(ss_persist *persist);

/* Local: initial weights, from `model.weights`. */
ss_status ss_persist_read_initial(ss_persist *persist, const ss_piece *piece, ss_error *err);

/* How far training has come, which a checkpoint holds beside its tensors. */
typedef struct ss_training_state {
    uint64_t steps;
    uint64_t *updates; /* by weight: how often the optimizer has updated it; 0: it has no state */
} ss_training_state;

/* Collective: start the save or load that is action number `action`. A save reads `training`, which
 * is the same on every process. A load first commits, then sets `steps`, and for the optimizer
 * `updates` as well. */
ss_status ss_persist_open(ss_persist *persist, uint32_t action, ss_training_state *training,
                          ss_error *err);

/* Local. A full save gets every element from one rank, and a sharded one each from the rank that
 * holds it, in any order and in pieces of any size. */
ss_status ss_persist_write(ss_persist *persist, uint32_t rank, const ss_piece *piece,
                           ss_error *err);
ss_status ss_persist_read(ss_persist *persist, const ss_piece *piece, ss_error *err);

/* Collective: end it. A save is then whole on disk, but the earlier checkpoint still stands. */
ss_status ss_persist_close(ss_persist *persist, ss_error *err);

/* Collective: all saves closed since the last commit replace the earlier ones, at one stroke. The
 * executor commits before the next step and at the end, so model and optimizer stay a pair. */
ss_status ss_persist_commit(ss_persist *persist, ss_error *err);

#endif
