/* The kernels' entry points, for cudaLaunchKernel(). Blocks have SS_BLOCK_THREADS threads. */
#ifndef SS_BACKEND_KERNELS_H
#define SS_BACKEND_KERNELS_H

#include "backend/pass.h"

#ifdef __cplusplus
extern "C" {
#endif

const void *ss_pass_entry(ss_kernel_kind kind); /* takes an ss_kernel; NULL for SS_KERNEL_ZERO */
const void *ss_stand_in_entry(void);            /* takes an ss_stand_in */

#ifdef __cplusplus
}
#endif

#endif
