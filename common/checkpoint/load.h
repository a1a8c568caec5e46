/* Loading one part of a checkpoint, which must match the job exactly. */
#ifndef SS_CHECKPOINT_LOAD_H
#define SS_CHECKPOINT_LOAD_H

#include "common/checkpoint/request.h"
#include "common/checkpoint/source.h"

typedef struct ss_loader {
    ss_request request;
    ss_source source;
    ss_stored *by_slot;
} ss_loader;

/* Collective: check all of the part, then set `training`. Close `source` even after a failure. */
ss_status ss_loader_open(ss_loader *loader, const ss_request *request, const char *folder,
                         ss_training_state *training, ss_error *err);

/* The moments of a weight that was never updated are zero. */
ss_status ss_loader_read(ss_loader *loader, const ss_piece *piece, ss_error *err);

#endif
