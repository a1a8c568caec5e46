/* Replays traces of PyTorch's allocator on real GPUs and demands every address and segment size.
 *
 *   allocator_replay TRACE.csv...
 *
 * After a header line, rows are `segment_alloc|alloc|free,ADDRESS,BYTES`. A segment_alloc row is
 * the driver's answer to the alloc row after it. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/exec/allocator.h"

typedef struct row {
    const char *event;
    uint64_t address, bytes;
} row;

typedef struct replay {
    ss_arena *arena;
    ss_allocator *allocator;
    ss_position at;
    row answer; /* the recorded segment that nobody has asked for yet; else its bytes are 0 */
    SS_VEC(ss_block *) live;
    uint64_t allocations, segments;
} replay;

static ss_status reserve(void *context, uint64_t bytes, uint64_t *address_out, ss_error *err)
{
    replay *r = context;
    if (bytes != r->answer.bytes)
        return ss_fail_at(err, r->at, "asked the driver for %" PRIu64 " bytes, not %" PRIu64, bytes,
                          r->answer.bytes);
    *address_out = r->answer.address;
    r->answer.bytes = 0;
    r->segments++;
    return SS_OK;
}

static ss_status replay_alloc(replay *r, const row *recorded, ss_error *err)
{
    ss_block *block = NULL;
    uint64_t asked = 0;
    SS_TRY(ss_allocator_take(r->allocator, recorded->bytes, 0, &block, &asked, err));
    if (r->answer.bytes)
        return ss_fail_at(err, r->at, "served from the cache, but PyTorch made a new segment");
    if (ss_block_address(block) != recorded->address)
        return ss_fail_at(err, r->at, "got address %" PRIu64 ", not %" PRIu64,
                          ss_block_address(block), recorded->address);
    SS_PUSH(r->arena, r->live, block);
    r->allocations++;
    return SS_OK;
}

static ss_status replay_free(replay *r, const row *recorded, ss_error *err)
{
    SS_EACH (block, r->live) {
        if (ss_block_address(*block) == recorded->address) {
            ss_allocator_give(r->allocator, *block, NULL, 0);
            *block = r->live.at[--r->live.count];
            return SS_OK;
        }
    }
    return ss_fail_at(err, r->at, "no live block has this address");
}

static bool parse_row(ss_arena *arena, const char *line, row *row_out)
{
    size_t length = strcspn(line, ",\n");
    char *end = NULL;
    if (line[length] != ',')
        return false;
    row_out->event = ss_copy_string(arena, line, length);
    row_out->address = strtoull(line + length + 1, &end, 10);
    if (*end != ',')
        return false;
    row_out->bytes = strtoull(end + 1, &end, 10);
    return row_out->address && row_out->bytes && strchr("\r\n", *end);
}

static ss_status replay_row(replay *r, const char *line, ss_error *err)
{
    row recorded;
    if (!parse_row(r->arena, line, &recorded))
        return ss_fail_at(err, r->at, "expected EVENT,ADDRESS,BYTES");
    if (ss_equal(recorded.event, "alloc"))
        return replay_alloc(r, &recorded, err);
    if (ss_equal(recorded.event, "free"))
        return replay_free(r, &recorded, err);
    if (!ss_equal(recorded.event, "segment_alloc") || r->answer.bytes)
        return ss_fail_at(err, r->at, "expected alloc, free, or one segment_alloc before an alloc");
    r->answer = recorded;
    return SS_OK;
}

static ss_status replay_rows(replay *r, FILE *file, ss_error *err)
{
    /* This driver never refuses, so nothing is ever released or waited for. */
    ss_driver driver = {.context = r, .reserve = reserve};
    r->allocator = ss_allocator_create(r->arena, driver, 0, false);
    char line[128];
    for (; fgets(line, sizeof line, file); r->at.line++) {
        if (r->at.line > 1)
            SS_TRY(replay_row(r, line, err));
    }
    if (ferror(file) || !r->allocations)
        return ss_fail_at(err, r->at, "expected a readable trace with allocations in it");
    return SS_OK;
}

static ss_status replay_file(replay *r, ss_error *err)
{
    FILE *file = fopen(r->at.file, "r");
    if (!file)
        return ss_fail(err, SS_EINPUT, "%s: cannot be opened", r->at.file);
    ss_status status = replay_rows(r, file, err);
    (void)fclose(file);
    return status;
}

int main(int argc, char **argv)
{
    int failed = 0;
    if (argc < 2) {
        printf("usage: allocator_replay TRACE.csv...\n");
        return 2;
    }
    for (int i = 1; i < argc; i++) {
        replay r = {.arena = ss_arena_create(), .at = {argv[i], 1, 1}};
        ss_error err;
        if (replay_file(&r, &err) == SS_OK) {
            printf("%s: %" PRIu64 " allocations in %" PRIu64 " segments match\n", argv[i],
                   r.allocations, r.segments);
        } else {
            printf("%s\n", err.message);
            failed++;
        }
        ss_arena_free(r.arena);
    }
    printf("%d passed, %d failed\n", argc - 1 - failed, failed);
    return failed ? 1 : 0;
}
