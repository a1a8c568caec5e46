/* A checkpoint's folder, and how several files in it are replaced at one stroke:
 *
 *   1. Saves write into DIR/.shardsim-staging, which no reader looks at.
 *   2. Each old file that has no successor of its name gets an empty NAME.removed there.
 *   3. That folder is renamed to DIR/.shardsim-committed. This is the commit.
 *   4. Its entries are carried out one by one, and it is removed.
 *
 * Readers lay .shardsim-committed over DIR, so they see the new checkpoint all through step 4. The
 * next save finishes that step if it was interrupted. At rest there are only plain files. */
#ifndef SS_CHECKPOINT_FOLDER_H
#define SS_CHECKPOINT_FOLDER_H

#include "common/checkpoint/format.h"

typedef struct ss_listed {
    const char *name, *path;
    ss_file_id id;
    bool removed; /* a mark of step 2 */
} ss_listed;
typedef SS_VEC(ss_listed) ss_listing;

/* The files with a checkpoint's names, as of the last commit. A missing folder has none. */
ss_status ss_folder_list(ss_arena *arena, const char *path, ss_listing *listing_out, ss_error *err);
const ss_listed *ss_listing_find(const ss_listing *listing, const char *name); /* or NULL */

/* The writing side. One process of a launch calls these; all may write files into `staging`. */
typedef struct ss_folder {
    const char *path, *staging, *committed;
    int lock; /* held from the first save until the commit; otherwise SS_NONE */
} ss_folder;

ss_folder ss_folder_at(ss_arena *arena, const char *path);

/* Make room in `staging` for a save. SS_EINPUT if another run is saving here, or if the commit
 * would replace a file that shardsim did not write. */
ss_status ss_folder_stage(ss_arena *arena, ss_folder *folder, ss_part part, bool sharded,
                          ss_error *err);

/* Replace the parts that were staged. After a failure the old checkpoint or the new one stands. */
ss_status ss_folder_commit(ss_arena *arena, ss_folder *folder, ss_error *err);

/* Drop whatever is staged. */
void ss_folder_abandon(ss_arena *arena, ss_folder *folder);

#endif
