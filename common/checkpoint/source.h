/* Tensors on disk, by name, however they are spread over files. */
#ifndef SS_CHECKPOINT_SOURCE_H
#define SS_CHECKPOINT_SOURCE_H

#include "common/checkpoint/format.h"
#include "common/checkpoint/persist.h"

/* What one file holds of one tensor. */
typedef struct ss_stored_run {
    const char *name;
    const ss_input *file;
    const char *dtype_name, *whole_shape;
    ss_dtype dtype;
    uint64_t first, count; /* in the flattened tensor */
    uint64_t offset;       /* in the file */
    uint64_t checksum_start, checksum;
    bool taken;
} ss_stored_run;

/* A whole tensor, as stretches in order. */
typedef struct ss_stored {
    ss_stored_run *at;
    size_t count; /* 0: there is no such tensor */
} ss_stored;

typedef struct ss_source {
    ss_arena *arena;
    const char *path;                /* the file, the index or the first shard; NULL if none */
    SS_VEC(ss_stored_run) stretches; /* by name, then by `first` */
    const ss_input *first_file;
    ss_header first_header;
    bool own; /* shardsim wrote it, so it has checksums and the next two */
    uint64_t steps, save;
    ss_handle handle;
    void *block;
} ss_source;

/* Start with `ss_source source = {.arena = arena}`, and close it even after a failure. Opening
 * reads headers only. A folder without that part leaves `path` NULL; `sharded` decides if it has
 * both. */
ss_status ss_source_open_folder(ss_source *source, const char *folder, ss_part part, bool sharded,
                                ss_error *err);
ss_status ss_source_open_file(ss_source *source, const char *path, ss_error *err); /* or an index */
void ss_source_close(ss_source *source);

ss_stored ss_source_find(const ss_source *source, const char *name);

/* Check that `stored` can be read as that content of `tensor`, and mark it as taken. */
ss_status ss_source_take(ss_source *source, ss_stored stored, const ss_tensor *tensor,
                         ss_content content, ss_error *err);

/* Collective: check the checksums of what was taken. Each process reads an equal share. */
ss_status ss_source_verify(ss_source *source, const ss_peers *peers, ss_error *err);

ss_status ss_source_read(ss_source *source, ss_stored stored, const ss_piece *piece, ss_error *err);

#endif
