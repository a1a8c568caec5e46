/* The libraries' wrap policies, as parallel.wrap. Private to this folder. */
#ifndef SS_IMPORT_WRAP_H
#define SS_IMPORT_WRAP_H

#include "common/import/importer.h"

void ss_describe_wrap(ss_import *import);

/* Add the names in a list or a text, split at commas and not trimmed, as accelerate does. */
void ss_split_names(ss_arena *arena, const ss_node *node, ss_strings *names);

#endif
