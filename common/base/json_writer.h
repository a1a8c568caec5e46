/* Writing JSON: start with `ss_json json = {.text = &text}`. Each call takes the member's key, or
 * NULL inside an array and at the top. The output is valid UTF-8 whatever the strings hold, has no
 * raw control characters, and has a space after each colon and comma. */
#ifndef SS_BASE_JSON_WRITER_H
#define SS_BASE_JSON_WRITER_H

#include "common/base/node.h"
#include "common/base/text.h"

typedef struct ss_json {
    ss_text *text;
    bool needs_comma;
} ss_json;

void ss_json_begin_object(ss_json *json, const char *key);
void ss_json_end_object(ss_json *json);
void ss_json_begin_array(ss_json *json, const char *key);
void ss_json_end_array(ss_json *json);
void ss_json_string(ss_json *json, const char *key, const char *value); /* NULL gives null */
void ss_json_count(ss_json *json, const char *key, uint64_t value);
void ss_json_real(ss_json *json, const char *key, double value); /* null unless finite */
void ss_json_bool(ss_json *json, const char *key, bool value);
void ss_json_null(ss_json *json, const char *key);
/* A tree; unquoted scalars that spell a JSON number or boolean are written as such. */
void ss_json_node(ss_json *json, const char *key, const ss_node *node);

#endif
