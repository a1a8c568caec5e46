/* The CPU backend: virtual GPUs on a simulated clock, with the payload in host memory and its
 * collectives over MPI. */
#ifndef SS_SIM_SIM_H
#define SS_SIM_SIM_H

#include "common/exec/backend.h"

/* Its `ss_backend_setup.options` are an ss_constants, or NULL for the fitted ones. */
extern const ss_backend_ops ss_sim_backend;

#endif
