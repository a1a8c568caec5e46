/* Before the job each rank times the same GEMMs and copies, so that a slow one stands out. */
#ifndef SS_BACKEND_MICROBENCH_H
#define SS_BACKEND_MICROBENCH_H

#include "backend/state.h"

/* Collective, in lockstep. `memory` is on the GPU, and as large on all ranks. */
ss_status ss_microbench_run(ss_backend *backend, ss_operand memory, ss_error *err);

#endif
