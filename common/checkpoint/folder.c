#include "common/checkpoint/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/base/size.h"

#define REMOVED ".removed"

enum { SIGNATURE_WITHIN_BYTES = 96 };

static const char *inside(ss_arena *arena, const char *folder, const char *name)
{
    return ss_format(arena, "%s%s%s", folder, ss_ends_with(folder, "/") ? "" : "/", name);
}

ss_folder ss_folder_at(ss_arena *arena, const char *path)
{
    return (ss_folder){.path = path,
                       .staging = inside(arena, path, ".shardsim-staging"),
                       .committed = inside(arena, path, ".shardsim-committed"),
                       .lock = SS_NONE};
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const ss_listed *)a)->name, ((const ss_listed *)b)->name);
}

static void sort(ss_listing *listing)
{
    if (listing->at)
        qsort(listing->at, listing->count, sizeof *listing->at, by_name);
}

const ss_listed *ss_listing_find(const ss_listing *listing, const char *name)
{
    ss_listed key = {.name = name};
    return listing->at ? bsearch(&key, listing->at, listing->count, sizeof key, by_name) : NULL;
}

static void add_entry(ss_arena *arena, const char *folder, const char *entry, bool with_marks,
                      ss_listing *listing)
{
    ss_listed file = {.removed = with_marks && ss_ends_with(entry, REMOVED)};
    file.name = ss_copy_string(arena, entry, strlen(entry) - (file.removed ? strlen(REMOVED) : 0));
    if (!ss_file_name_parse(arena, file.name, &file.id))
        return;
    file.path = inside(arena, folder, entry);
    SS_PUSH(arena, *listing, file);
}

static ss_status scan(ss_arena *arena, const char *path, bool with_marks, ss_listing *listing_out,
                      ss_error *err)
{
    *listing_out = (ss_listing){0};
    DIR *stream = opendir(path);
    if (!stream && errno == ENOTDIR)
        return ss_fail(err, SS_EINPUT, "%s: not a folder", path);
    if (!stream)
        return errno == ENOENT ? SS_OK : ss_fail_on_path(err, path, "list");
    const struct dirent *entry;
    while (errno = 0, (entry = readdir(stream)))
        add_entry(arena, path, entry->d_name, with_marks, listing_out);
    ss_status status = errno ? ss_fail_on_path(err, path, "list") : SS_OK;
    (void)closedir(stream);
    sort(listing_out);
    return status;
}

ss_status ss_folder_list(ss_arena *arena, const char *path, ss_listing *listing_out, ss_error *err)
{
    ss_listing settled;
    ss_listing pending;
    SS_TRY(scan(arena, path, false, &settled, err));
    SS_TRY(scan(arena, ss_folder_at(arena, path).committed, true, &pending, err));
    *listing_out = (ss_listing){0};
    SS_EACH (file, settled) {
        if (!ss_listing_find(&pending, file->name))
            SS_PUSH(arena, *listing_out, *file);
    }
    SS_EACH (file, pending) {
        if (!file->removed)
            SS_PUSH(arena, *listing_out, *file);
    }
    sort(listing_out);
    return SS_OK;
}

/* Only the start counts, so that a damaged checkpoint can still be saved over. */
static ss_status require_own(const char *path, ss_error *err)
{
    static const char signature[] = "\"" SS_NOTE_VERSION "\": \"";
    ss_input input = {.path = path};
    if (lstat(path, &input.seen) != 0)
        return errno == ENOENT ? SS_OK : ss_fail_on_path(err, path, "read");
    if (S_ISREG(input.seen.st_mode)) {
        char start[SIGNATURE_WITHIN_BYTES];
        size_t length = ss_min(sizeof start, (uint64_t)input.seen.st_size);
        ss_handle handle = {0};
        ss_status status = ss_handle_read(&handle, &input, 0, start, length, err);
        ss_handle_drop(&handle);
        if (status != SS_OK || memmem(start, length, signature, strlen(signature)))
            return status;
    }
    return ss_fail(err, SS_EINPUT,
                   "%s: a save would replace this file, which shardsim did not write; move it "
                   "away, or give another --checkpoint-dir",
                   path);
}

static ss_status sync_folder(const char *path, ss_error *err)
{
    int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0)
        return ss_fail_on_path(err, path, "open");
    /* EINVAL: this file system has no such thing. */
    bool synced = fsync(descriptor) == 0 || errno == EINVAL;
    ss_status status = synced ? SS_OK : ss_fail_on_path(err, path, "write");
    (void)close(descriptor);
    return status;
}

static ss_status remove_path(const char *path, ss_error *err)
{
    return remove(path) == 0 || errno == ENOENT ? SS_OK : ss_fail_on_path(err, path, "remove");
}

static ss_status move_path(const char *from, const char *to, ss_error *err)
{
    return rename(from, to) == 0 ? SS_OK : ss_fail_on_path(err, to, "write");
}

/* Fails, and keeps it, if anything but a checkpoint's files is there. */
static ss_status remove_work_folder(ss_arena *arena, const char *path, ss_error *err)
{
    ss_listing files;
    SS_TRY(scan(arena, path, true, &files, err));
    SS_EACH (file, files)
        SS_TRY(remove_path(file->path, err));
    return remove_path(path, err);
}

/* Step 4. The marks go last, once what they stand for is on the disk. */
static ss_status carry_out(ss_arena *arena, const ss_folder *folder, ss_error *err)
{
    ss_listing pending;
    SS_TRY(scan(arena, folder->committed, true, &pending, err));
    SS_EACH (file, pending) {
        const char *target = inside(arena, folder->path, file->name);
        SS_TRY(require_own(target, err));
        SS_TRY(file->removed ? remove_path(target, err) : move_path(file->path, target, err));
    }
    if (pending.count > 0)
        SS_TRY(sync_folder(folder->path, err));
    return remove_work_folder(arena, folder->committed, err);
}

static ss_status make_folders(ss_arena *arena, const char *path, ss_error *err)
{
    for (size_t end = 1; end <= strlen(path); end++) {
        if (path[end] != '/' && path[end] != '\0')
            continue;
        const char *start = ss_copy_string(arena, path, end);
        if (access(start, F_OK) != 0 && mkdir(start, 0777) != 0 && errno != EEXIST)
            return ss_fail_on_path(err, start, "create");
    }
    return SS_OK;
}

static void unlock(ss_folder *folder)
{
    (void)close(folder->lock);
    folder->lock = SS_NONE;
}

/* The lock dies with the process. Where the file system has no locks, saving goes on without. */
static ss_status lock(ss_folder *folder, ss_error *err)
{
    folder->lock = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->lock < 0)
        return ss_fail_on_path(err, folder->path, "open");
    if (flock(folder->lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return SS_OK;
    unlock(folder);
    return ss_fail(err, SS_EINPUT,
                   "%s: another run is saving here; wait for it, or give another --checkpoint-dir",
                   folder->path);
}

static ss_status begin(ss_arena *arena, ss_folder *folder, ss_error *err)
{
    SS_TRY(make_folders(arena, folder->path, err));
    SS_TRY(lock(folder, err));
    SS_TRY(carry_out(arena, folder, err));
    SS_TRY(remove_work_folder(arena, folder->staging, err));
    return make_folders(arena, folder->staging, err);
}

ss_status ss_folder_stage(ss_arena *arena, ss_folder *folder, ss_part part, bool sharded,
                          ss_error *err)
{
    ss_listing files;
    SS_TRY(ss_folder_list(arena, folder->path, &files, err));
    SS_EACH (file, files) {
        if (file->id.part == part)
            SS_TRY(require_own(file->path, err));
    }
    if (folder->lock == SS_NONE)
        SS_TRY(begin(arena, folder, err));
    SS_TRY(scan(arena, folder->staging, true, &files, err));
    SS_EACH (file, files) {
        if (file->id.part == part && (file->id.kind == SS_FILE_SHARD) == sharded)
            SS_TRY(remove_path(file->path, err));
    }
    return SS_OK;
}

/* Step 2. */
static ss_status mark_outdated(ss_arena *arena, const ss_folder *folder, ss_error *err)
{
    ss_listing staged;
    ss_listing old;
    SS_TRY(scan(arena, folder->staging, true, &staged, err));
    SS_TRY(scan(arena, folder->path, false, &old, err));
    bool replaced[SS_PART_COUNT] = {false};
    SS_EACH (file, staged)
        replaced[file->id.part] = true;
    SS_EACH (file, old) {
        if (!replaced[file->id.part])
            continue;
        SS_TRY(require_own(file->path, err));
        if (ss_listing_find(&staged, file->name))
            continue;
        const char *mark = ss_format(arena, "%s/%s" REMOVED, folder->staging, file->name);
        int descriptor = open(mark, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
        if (descriptor < 0 || close(descriptor) != 0)
            return ss_fail_on_path(err, mark, "create");
    }
    return SS_OK;
}

ss_status ss_folder_commit(ss_arena *arena, ss_folder *folder, ss_error *err)
{
    SS_TRY(mark_outdated(arena, folder, err));
    SS_TRY(sync_folder(folder->staging, err));
    SS_TRY(move_path(folder->staging, folder->committed, err));
    SS_TRY(sync_folder(folder->path, err));
    SS_TRY(carry_out(arena, folder, err));
    unlock(folder);
    return SS_OK;
}

void ss_folder_abandon(ss_arena *arena, ss_folder *folder)
{
    if (folder->lock == SS_NONE)
        return;
    ss_error unused; /* the next save removes what stays */
    (void)remove_work_folder(arena, folder->staging, &unused);
    unlock(folder);
}
