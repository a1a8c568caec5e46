/* Pickles of plain data: dicts, lists, tuples, strings, numbers, booleans and None. Nothing is run,
 * and an opcode that names code is rejected. The values are much smaller than a tree of ss_node, as
 * a job's dumps hold tens of millions. */
#ifndef SS_DIAGNOSE_PICKLE_H
#define SS_DIAGNOSE_PICKLE_H

#include "common/base/node.h"

#define SS_MAX_PICKLE_VALUES 8000000U

typedef enum ss_dump_value_kind {
    SS_DUMP_NONE,    /* also a float, which no reader needs */
    SS_DUMP_INTEGER, /* also a boolean */
    SS_DUMP_STRING,
    SS_DUMP_LIST, /* also a tuple */
    SS_DUMP_DICT  /* its items are keys and values in turn */
} ss_dump_value_kind;

/* Containers may be shared, and may hold themselves. */
typedef struct ss_dump_value {
    ss_dump_value_kind kind;
    union {
        int64_t integer;
        const char *string;
        struct ss_dump_values *items;
    };
} ss_dump_value;

typedef struct ss_dump_values {
    ss_dump_value *at;
    size_t count, capacity;
} ss_dump_values;

bool ss_is_pickle(const char *bytes, size_t length); /* by its first bytes */

/* SS_EINPUT if it is cut off, damaged or not plain data. */
ss_status ss_parse_pickle(ss_arena *arena, const char *name, const char *bytes, size_t length,
                          ss_dump_value *root_out, ss_error *err);

/* The same values from a JSON tree, whose strings they share. */
ss_dump_value ss_dump_value_of_node(ss_arena *arena, const ss_node *node);

#endif
