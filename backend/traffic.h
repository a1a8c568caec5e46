/* The bandwidth that the plan's calls reached. */
#ifndef SS_BACKEND_TRAFFIC_H
#define SS_BACKEND_TRAFFIC_H

#include "backend/state.h"

/* Collective, once all work is retired: add a row for each communicator and type that moved data.
 */
void ss_measure_traffic(ss_backend *backend, ss_measured *measured);

#endif
