/* What the parts of the plan's reader share. */
#ifndef SS_PLAN_FILE_READER_H
#define SS_PLAN_FILE_READER_H

#include "common/base/lookup.h"
#include "common/base/node.h"
#include "common/plan/file/words.h"

#define SS_MAX_PLAN_BYTES (UINT64_C(1) << 60) /* a size or a rate */
#define SS_MAX_PLAN_NUMEL (UINT64_C(1) << 56)

typedef struct ss_plan_reader {
    ss_arena *arena;   /* the plan's */
    ss_arena *scratch; /* dies with the reader */
    ss_plan *plan;
    ss_error *err;
    ss_plan_words words;
    uint64_t table_bytes;
    const char **recent_texts;            /* by hash, so that equal texts mostly share memory */
    ss_lookup comms, streams, sections;   /* by name */
    size_t origin_count, exception_count; /* in the file's tables, which those of `ops` follow */
} ss_plan_reader;

/* Count memory against SS_MAX_PLAN_TABLES_MIB, before it is taken. */
ss_status ss_charge(ss_plan_reader *r, ss_position at, uint64_t bytes);

/* The value under `key`; if there is none, the result is left alone. */
ss_status ss_get_text(ss_plan_reader *r, const ss_node *map, const char *key,
                      const char **text_out);
ss_status ss_get_flag(ss_plan_reader *r, const ss_node *map, const char *key, bool *flag_out);
ss_status ss_get_number(ss_plan_reader *r, const ss_node *map, const char *key, uint32_t min,
                        uint32_t max, uint32_t *number_out);
ss_status ss_get_bytes(ss_plan_reader *r, const ss_node *map, const char *key, uint64_t min,
                       uint64_t *bytes_out); /* perhaps with a unit */
ss_status ss_get_word(ss_plan_reader *r, const ss_node *map, const char *key,
                      const char *const *words, size_t count, uint8_t *index_out);
#define SS_GET_WORD(r, map, key, table, index_out)                                                 \
    ss_get_word(r, map, key, (r)->words.table, SS_COUNT((r)->words.table), index_out)

/* A scalar's text, copied into the plan's arena. */
ss_status ss_keep_text(ss_plan_reader *r, const ss_node *node, const char **text_out);

/* Refuse what is no list, or is longer than `most`. A NULL node passes. */
ss_status ss_check_list(ss_plan_reader *r, const ss_node *node, size_t most);

/* Operations refer to an entry of a table by its number, or by a name that only it has. */
void ss_name_entry(ss_arena *arena, ss_lookup *names, const char *name, size_t index);
bool ss_is_only_name(const ss_lookup *names, const char *name);
ss_status ss_find_entry(ss_plan_reader *r, const ss_node *node, const ss_lookup *names,
                        const char *table, size_t count, uint32_t *index_out);

#endif
