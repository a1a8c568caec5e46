/* A job names a GPU, and a run takes the one that is there. Where they differ, the real one
 * decides. */
#ifndef SS_CLI_ACTUAL_GPU_H
#define SS_CLI_ACTUAL_GPU_H

#include "common/findings/result.h"

/* Call it before a run on the GPU `device_name` is added to the result. If memory ran short, there
 * or in the prediction, the job is predicted again with the room that the GPUs really had, so that
 * findings and fixes speak of them. Not collective. */
ss_status ss_fit_to_actual_gpu(ss_arena *arena, ss_result *result, const char *device_name,
                               const ss_outcome *ran, ss_error *err);

#endif
