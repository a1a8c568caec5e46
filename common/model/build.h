/* From a job to one of its models. */
#ifndef SS_MODEL_BUILD_H
#define SS_MODEL_BUILD_H

#include "common/model/model.h"

/* Build from `model.config` or `model.tree`, with ties, adapters, dtypes, devices and splits
 * applied. No tensor or value exceeds 2^50 bytes, nor do all the parameters together. */
ss_status ss_model_build_from(ss_arena *arena, const ss_job *job, const ss_model_spec *spec,
                              ss_model **model_out, ss_error *err);

/* The same for the trained one. */
ss_status ss_model_build(ss_arena *arena, const ss_job *job, ss_model **model_out, ss_error *err);

#endif
