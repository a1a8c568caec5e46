#include "common/base/json_writer.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "common/base/number.h"
#include "common/base/utf8.h"

/* Write the first character of `string`, and return its length. */
static size_t put_special_character(ss_text *text, const char *string)
{
    uint32_t code = SS_REPLACEMENT_CHARACTER;
    size_t length = ss_utf8_decode(string, &code);
    if (code == '"' || code == '\\')
        ss_text_printf(text, "\\%c", *string);
    else if (code == '\n')
        ss_text_put(text, "\\n");
    else if (ss_is_control(code))
        ss_text_printf(text, "\\u%04" PRIx32, code);
    else
        ss_text_put_character(text, code);
    return length > 0 ? length : 1;
}

static void put_string(ss_text *text, const char *string)
{
    ss_text_put(text, "\"");
    while (*string) {
        size_t run = ss_plain_json_length(string);
        ss_text_append(text, string, run);
        string += run;
        if (*string)
            string += put_special_character(text, string);
    }
    ss_text_put(text, "\"");
}

static ss_text *begin_value(ss_json *json, const char *key)
{
    if (json->needs_comma)
        ss_text_put(json->text, ", ");
    if (key) {
        put_string(json->text, key);
        ss_text_put(json->text, ": ");
    }
    json->needs_comma = true;
    return json->text;
}

void ss_json_begin_object(ss_json *json, const char *key)
{
    ss_text_put(begin_value(json, key), "{");
    json->needs_comma = false;
}

void ss_json_end_object(ss_json *json)
{
    ss_text_put(json->text, "}");
    json->needs_comma = true;
}

void ss_json_begin_array(ss_json *json, const char *key)
{
    ss_text_put(begin_value(json, key), "[");
    json->needs_comma = false;
}

void ss_json_end_array(ss_json *json)
{
    ss_text_put(json->text, "]");
    json->needs_comma = true;
}

void ss_json_string(ss_json *json, const char *key, const char *value)
{
    if (value)
        put_string(begin_value(json, key), value);
    else
        ss_json_null(json, key);
}

void ss_json_count(ss_json *json, const char *key, uint64_t value)
{
    ss_text_printf(begin_value(json, key), "%" PRIu64, value);
}

/* With as few digits as read back to the same value. */
void ss_json_real(ss_json *json, const char *key, double value)
{
    char digits[32] = "null";
    for (int precision = DBL_DIG; isfinite(value) && precision <= DBL_DECIMAL_DIG; precision++) {
        (void)snprintf(digits, sizeof digits, "%.*g", precision, value);
        if (strtod(digits, NULL) == value)
            break;
    }
    ss_text_put(begin_value(json, key), digits);
}

void ss_json_bool(ss_json *json, const char *key, bool value)
{
    ss_text_put(begin_value(json, key), value ? "true" : "false");
}

void ss_json_null(ss_json *json, const char *key)
{
    ss_text_put(begin_value(json, key), "null");
}

static void put_scalar(ss_json *json, const char *key, const ss_node *node)
{
    const char *after_number = ss_skip_json_number(node->text);
    bool is_true = strcasecmp(node->text, "true") == 0;
    if (!node->quoted && after_number && !*after_number)
        ss_text_put(begin_value(json, key), node->text);
    else if (!node->quoted && (is_true || strcasecmp(node->text, "false") == 0))
        ss_json_bool(json, key, is_true);
    else
        ss_json_string(json, key, node->text);
}

void ss_json_node(ss_json *json, const char *key, const ss_node *node)
{
    switch (node ? node->kind : SS_NODE_NULL) {
    case SS_NODE_NULL:
        ss_json_null(json, key);
        break;
    case SS_NODE_SCALAR:
        put_scalar(json, key, node);
        break;
    case SS_NODE_LIST:
        ss_json_begin_array(json, key);
        SS_EACH (item, node->items)
            ss_json_node(json, NULL, *item);
        ss_json_end_array(json);
        break;
    case SS_NODE_MAP:
        ss_json_begin_object(json, key);
        SS_EACH (entry, node->items)
            ss_json_node(json, (*entry)->key, *entry);
        ss_json_end_object(json);
        break;
    }
}
