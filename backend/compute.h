/* What stands in for a model's operators: GEMMs of their shapes, and sweeps that move as many
 * bytes. Neither reaches outside the operands that it is given, whatever the operation says. */
#ifndef SS_BACKEND_COMPUTE_H
#define SS_BACKEND_COMPUTE_H

#include "backend/state.h"

/* Under SS_WATCHED. */
ss_status ss_compute_open(ss_backend *backend, ss_error *err);
void ss_compute_close(ss_backend *backend);

/* `operands` are the operation's first SS_COMPUTE_OPERANDS buffers. */
ss_status ss_compute_launch(ss_backend *backend, const ss_op *op, const ss_operand *operands,
                            ss_error *err);

#endif
