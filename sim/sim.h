/* The CPU backend: the payload in host memory, and its calls over MPI. */
#ifndef SS_SIM_SIM_H
#define SS_SIM_SIM_H

#include "common/exec/backend.h"

extern const ss_backend_ops ss_sim_backend;

#endif
