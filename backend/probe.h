/* Finding this process a GPU, and the cores next to it. */
#ifndef SS_BACKEND_PROBE_H
#define SS_BACKEND_PROBE_H

#include "backend/site.h"

/* The module's `probe`. It fills in ss_here(). */
ss_status ss_probe(const ss_peers *peers, const ss_gpu_options *options,
                   const char **device_name_out, ss_error *err);

#endif
