/* The backend's `open` and `close`. */
#ifndef SS_BACKEND_LIFETIME_H
#define SS_BACKEND_LIFETIME_H

#include "backend/state.h"

ss_status ss_lifetime_open(const ss_backend_setup *setup, ss_backend **backend_out, ss_error *err);
void ss_lifetime_close(ss_backend *backend, bool failed);

#endif
