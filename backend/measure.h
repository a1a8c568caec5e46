/* Putting together what the ranks measured. */
#ifndef SS_BACKEND_MEASURE_H
#define SS_BACKEND_MEASURE_H

#include "backend/state.h"

/* The backend's `measure`. Every process gets the figures of the whole launch. */
ss_status ss_measure(ss_backend *backend, ss_measured **measured_out, ss_error *err);

#endif
