/* Single mounts, and the folders that an overlay needs. */
#ifndef SS_LAUNCH_LAYERS_H
#define SS_LAUNCH_LAYERS_H

#include "common/base/text.h"

typedef struct ss_layers {
    ss_arena *arena;
    const char *upper, *work; /* of all overlays: each takes a folder in them */
    bool in_user_namespace;
    unsigned count;
} ss_layers;

/* Each returns false, with errno set, if the kernel refuses. */

/* Show `lower` at `target`. Writes go to the upper layer's folder for the user's `original`. */
bool ss_layers_mount(ss_layers *layers, const char *lower, const char *original,
                     const char *target);
bool ss_mount_read_only(const char *source, const char *target); /* with all mounts below it */
bool ss_mount_empty(const char *target);

/* Make `original` and its parents under `tree`, each allowing this user what the original does. */
bool ss_mirror_folder(ss_arena *arena, const char *tree, const char *original);

/* An overlay cannot copy up a folder whose owner or group is unmapped, as all but the user's own
 * are in an ordinary user's namespace. Mirror those on the way to `folder`, and some below it. */
void ss_layers_prepare(ss_layers *layers, const char *folder);

ss_strings ss_mount_points(ss_arena *arena);

#endif
