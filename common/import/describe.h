/* Writing the settled settings as a scenario's keys. Private to this folder. */
#ifndef SS_IMPORT_DESCRIBE_H
#define SS_IMPORT_DESCRIBE_H

#include "common/import/importer.h"

/* `--gpu` and `--gpus` over what the files or the scenario say. Needs no probe. */
ss_status ss_describe_cluster(ss_import *import);

void ss_describe_wrap(ss_import *import);

/* All the other keys. */
ss_status ss_describe_imported_job(ss_import *import);

/* Add the names in a list or a text, split at commas and not trimmed, as accelerate does. */
void ss_split_names(ss_arena *arena, const ss_node *node, ss_strings *names);

#endif
