/* Finding the scenarios to replay. */
#ifndef SS_CLI_CATALOGUE_H
#define SS_CLI_CATALOGUE_H

#include "common/base/arena.h"
#include "common/base/error.h"

/* Files as given, and each folder's YAML files by name. Without operands, the scenarios that came
 * with the program. */
ss_status ss_list_scenarios(ss_arena *arena, const ss_strings *operands, ss_strings *files_out,
                            ss_error *err);

#endif
