/* Dotted keys, such as `program.2.save_model.type`. Private to this folder. */
#ifndef SS_JOB_KEY_PATH_H
#define SS_JOB_KEY_PATH_H

#include "common/base/node.h"

#define SS_NO_ENTRY SIZE_MAX

/* The length of the part of `key` that begins at `start`. Under a map of globs or of modules'
 * names, which hold dots themselves, that is all the rest. */
size_t ss_key_part_length(const char *key, size_t start);

/* Whether the part at `start` is one of a scenario's own keys, and not a name of the user's. */
bool ss_key_part_is_fixed(const char *key, size_t start);

bool ss_key_part_is_number(const char *part, size_t length);

/* The index that a part names in a map's entries or, counting from 1, in a list's items, where it
 * may lie past the end. Otherwise SS_NO_ENTRY. */
size_t ss_key_part_index(const ss_node *parent, const char *part, size_t length);

#endif
