/* Writing results. */
#ifndef SS_BASE_OUTPUT_H
#define SS_BASE_OUTPUT_H

#include <stddef.h>

#include "common/base/error.h"

/* Replace `path` whole or not at all; on SS_ESYSTEM an earlier file is as it was. Devices and pipes
 * are written in place, and a symbolic link is followed. */
ss_status ss_write_file(const char *path, const void *bytes, size_t length, ss_error *err);

#endif
