/* The forward of each standard layer. */
#ifndef SS_MODEL_CALL_H
#define SS_MODEL_CALL_H

#include "common/model/operators.h"

/* Enter a layer, emit its operators and leave it. A linear layer or a norm takes any whole number
 * of rows of its input width, an embedding any number of ids. */
int32_t ss_call_module(ss_builder *builder, int32_t module, int32_t input);
int32_t ss_call_child(ss_builder *builder, const char *path, int32_t input);
/* Enter an activation module with a view as its input. */
int32_t ss_call_activation(ss_builder *builder, int32_t module, ss_value_view x);

#endif
