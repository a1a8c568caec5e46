#include "common/checkpoint/format.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const char *ss_part_name(ss_part part)
{
    return part == SS_PART_MODEL ? "model" : "optimizer";
}

const char *ss_file_name(ss_arena *arena, ss_file_id id)
{
    const char *part = ss_part_name(id.part);
    if (id.kind == SS_FILE_SINGLE)
        return ss_format(arena, "%s.safetensors", part);
    if (id.kind == SS_FILE_INDEX)
        return ss_format(arena, "%s.safetensors.index.json", part);
    return ss_format(arena, "%s%s-%05u-of-%05u.safetensors", part,
                     id.kind == SS_FILE_SHARD ? "-rank" : "", id.number, id.count);
}

static uint32_t next_number(const char **text)
{
    char *end;
    uint32_t number = (uint32_t)strtoul(*text + strcspn(*text, "0123456789"), &end, 10);
    *text = end;
    return number;
}

bool ss_file_name_parse(ss_arena *arena, const char *name, ss_file_id *id_out)
{
    const char *rest = name;
    ss_file_id id = {.number = next_number(&rest)};
    id.count = next_number(&rest);
    for (id.part = 0; id.part < SS_PART_COUNT; id.part++) {
        if (!ss_starts_with(name, ss_part_name(id.part)))
            continue;
        for (id.kind = 0; id.kind < SS_FILE_KINDS; id.kind++) {
            if (ss_equal(name, ss_file_name(arena, id))) {
                *id_out = id;
                return true;
            }
        }
    }
    return false;
}

const char *ss_stored_name(ss_arena *arena, const char *weight_name, ss_content content)
{
    static const char *const suffixes[SS_CONTENT_KINDS] = {"", ".exp_avg", ".exp_avg_sq"};
    return ss_format(arena, "%s%s", weight_name, suffixes[content]);
}

uint64_t ss_checksum_start(ss_arena *arena, ss_dtype dtype, const char *whole_shape)
{
    return ss_hash_string(ss_format(arena, "%s%s", ss_safetensors_dtype_name(dtype), whole_shape));
}

/* Each step can be undone, so a change to any one element changes the sum. */
static inline uint64_t term(uint64_t index, uint32_t bits)
{
    uint64_t x = (index + 1) * UINT64_C(0x9e3779b97f4a7c15) + bits;
    x = (x ^ (x >> 29)) * UINT64_C(0xd6e8feb86659fd93);
    return x ^ (x >> 32);
}

static inline uint64_t sum_terms(size_t width, const char *data, uint64_t first, uint64_t count)
{
    uint64_t sum = 0;
    for (uint64_t i = 0; i < count; i++) {
        uint32_t bits = 0;
        memcpy(&bits, data + i * width, width);
        sum += term(first + i, bits);
    }
    return sum;
}

uint64_t ss_checksum_elements(ss_dtype dtype, const void *data, uint64_t first, uint64_t count)
{
    /* A constant width turns each copy into one load. */
    switch (ss_dtype_bytes(dtype)) {
    case 1:
        return sum_terms(1, data, first, count);
    case 2:
        return sum_terms(2, data, first, count);
    default:
        return sum_terms(4, data, first, count);
    }
}

uint64_t ss_header_seal(ss_arena *arena, const ss_header *header)
{
    uint64_t seal = 0;
    SS_EACH (note, header->notes) {
        if (!ss_equal(note->key, SS_NOTE_SEAL))
            seal += ss_hash_string(ss_format(arena, "%s=%s", note->key, note->value));
    }
    return seal;
}

const char *ss_checksum_text(ss_arena *arena, uint64_t checksum)
{
    return ss_format(arena, "%016" PRIx64, checksum);
}
