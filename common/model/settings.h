/* Applying the job's ties, dtypes, trainable set and devices to the declared modules. */
#ifndef SS_MODEL_SETTINGS_H
#define SS_MODEL_SETTINGS_H

#include "common/model/builder.h"

/* After the root is closed: apply the job's settings, and report any failure so far. */
ss_status ss_end_declarations(ss_builder *builder, ss_error *err);

#endif
