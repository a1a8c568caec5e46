/* The runtime's last error, and the texts of its errors and the driver's. */
#ifndef SS_VGPU_CUDA_ERRORS_H
#define SS_VGPU_CUDA_ERRORS_H

#include <stdbool.h>

int ss_remember_error(int status); /* and return it */
int ss_driver_error_text(int status, const char **text, bool as_name);

#endif
