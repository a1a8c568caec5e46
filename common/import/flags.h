/* A launch command's flags, as a map. Private to this folder. */
#ifndef SS_IMPORT_FLAGS_H
#define SS_IMPORT_FLAGS_H

#include "common/base/node.h"

/* Read `--name value`, `--name=value` and `--name` (true) from shell text; several values make a
 * list, and a repeated flag's last counts. Hyphens in names become underscores. PyTorch's
 * variables, as in `TORCH_NAME=value`, are entries too. Nothing is expanded or run. */
ss_status ss_parse_flags(ss_arena *arena, const char *name, const char *text, ss_node **root_out,
                         ss_error *err);

#endif
