/* What comes before the job, while the GPU is still empty. Each rank times the same products and
 * copies, so that a slow one stands out. Then the job's groups are made and connected, so that
 * neither NCCL's memory nor its start-up falls into a step. */
#ifndef SS_BACKEND_MICROBENCH_H
#define SS_BACKEND_MICROBENCH_H

#include "backend/state.h"

/* Collective, in lockstep. */
ss_status ss_microbench_run(ss_backend *backend, ss_error *err);

#endif
