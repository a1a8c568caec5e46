/* Paths and folders, for the sandbox's own files. */
#ifndef SS_LAUNCH_FOLDERS_H
#define SS_LAUNCH_FOLDERS_H

#include "common/base/text.h"

const char *ss_path_join(ss_arena *arena, const char *folder, const char *name);
const char *ss_path_parent(ss_arena *arena, const char *path); /* of an absolute one; "/" for "/" */
bool ss_path_is_below(const char *path, const char *folder);   /* and not the folder itself */
const char *ss_path_resolve(ss_arena *arena, const char *path); /* NULL if it does not exist */

bool ss_dir_exists(const char *path);                /* a link to one is not one */
bool ss_dir_make(ss_arena *arena, const char *path); /* with its parents; true if it is there */
ss_strings ss_dir_list(ss_arena *arena, const char *path, size_t most);

/* Remove a tree whatever its modes, following no link. */
void ss_dir_remove(const char *path);

#endif
