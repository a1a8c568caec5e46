/* The front end for a Hugging Face config: the table of families, and the choice of one and of its
 * head. */
#ifndef SS_MODEL_FAMILIES_FAMILY_H
#define SS_MODEL_FAMILIES_FAMILY_H

#include "common/model/builder.h"

ss_status ss_family_build(ss_builder *builder, ss_error *err);

#endif
