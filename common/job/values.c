/* The readers of single values that fields.h declares. */
#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "common/base/size.h"
#include "common/job/fields.h"

#define MAX_BYTES (UINT64_C(1) << 60)
#define LEAST_BARE_SIZE 10000 /* a smaller number was surely meant as GiB or Gbit */

const char *const ss_dtype_choices[] = {[SS_NO_DTYPE] = "",
                                        [SS_FP32] = SS_FP32_SPELLINGS,
                                        [SS_BF16] = SS_BF16_SPELLINGS,
                                        [SS_FP16] = SS_FP16_SPELLINGS,
                                        NULL};

static void store_integer(const ss_field *field, uint64_t value)
{
    if (field->size == sizeof(bool)) {
        *(bool *)field->to = value != 0;
    } else if (field->size == sizeof(uint32_t)) {
        *(uint32_t *)field->to = (uint32_t)value;
    } else {
        SS_INVARIANT(field->size == sizeof(uint64_t));
        *(uint64_t *)field->to = value;
    }
}

ss_status ss_field_flag(ss_reader *reader, const ss_field *field, const ss_node *node)
{
    return ss_node_bool(node, field->to, reader->err);
}

ss_status ss_field_tristate(ss_reader *reader, const ss_field *field, const ss_node *node)
{
    bool value = false;

    SS_TRY(ss_node_bool(node, &value, reader->err));
    store_integer(field, value ? SS_YES : SS_NO);
    return SS_OK;
}

ss_status ss_field_count(ss_reader *reader, const ss_field *field, const ss_node *node)
{
    uint64_t value = 0;

    SS_TRY(ss_node_count(node, field->min, field->max, &value, reader->err));
    store_integer(field, value);
    return SS_OK;
}

ss_status ss_field_real(ss_reader *reader, const ss_field *field, const ss_node *node)
{
    return ss_node_real(node, (double)field->min, (double)field->max, field->to, reader->err);
}

ss_status ss_field_size(ss_reader *reader, const ss_field *field, const ss_node *node)
{
    const char *text = "";
    uint64_t bytes = 0;

    SS_TRY(ss_node_string(node, &text, reader->err));
    if (!ss_parse_size(text, &bytes) || bytes < field->min || bytes > MAX_BYTES)
        return ss_node_refuse(node, reader->err,
                              "give a size %s 1024 PiB, with a unit such as GiB, GB or Gbit",
                              field->min > 0 ? "above 0 and up to" : "from 0 to");
    if (bytes > 0 && bytes < LEAST_BARE_SIZE && isdigit((unsigned char)text[strlen(text) - 1]))
        return ss_node_refuse(node, reader->err,
                              "so few bytes are unlikely: add a unit, such as GiB, GB, Gbit or B");
    store_integer(field, bytes);
    return SS_OK;
}

static bool is_spelled(const char *spellings, const char *word)
{
    while (*spellings) {
        size_t length = strcspn(spellings, "|");
        if (strlen(word) == length && strncasecmp(spellings, word, length) == 0)
            return true;
        spellings += length + (spellings[length] == '|');
    }
    return false;
}

ss_status ss_field_choice(ss_reader *reader, const ss_field *field, const ss_node *node)
{
    ss_strings names = {0};
    size_t index = 0;

    for (; field->choices[index]; index++) {
        const char *choice = field->choices[index];
        if (node->kind == SS_NODE_SCALAR && is_spelled(choice, node->text))
            break;
        SS_PUSH(reader->arena, names,
                *choice ? ss_copy_string(reader->arena, choice, strcspn(choice, "|")) : NULL);
    }
    if (!field->choices[index])
        SS_TRY(ss_node_choice(node, names.at, names.count, &index, reader->err));
    store_integer(field, index);
    return SS_OK;
}

ss_status ss_field_string(ss_reader *reader, const ss_field *field, const ss_node *node)
{
    return ss_node_string(node, field->to, reader->err);
}

ss_status ss_field_path(ss_reader *reader, const ss_field *field, const ss_node *node)
{
    const char *scenario = reader->job->path;
    const char *slash = strrchr(scenario, '/');
    const char *path = "";

    SS_TRY(ss_node_string(node, &path, reader->err));
    if (*path == '\0')
        return ss_fail_at(reader->err, node->at, "%s is empty; give a path or remove the key",
                          field->key);
    if (slash && *path != '/')
        path = ss_format(reader->arena, "%.*s/%s", (int)(slash - scenario), scenario, path);
    *(const char **)field->to = path;
    return SS_OK;
}

ss_status ss_field_strings(ss_reader *reader, const ss_field *field, const ss_node *node)
{
    ss_strings *strings = field->to;
    ss_node_list items = {0};

    SS_TRY(ss_reader_items(reader, field->key, node, &items));
    SS_EACH (item, items) {
        if ((*item)->kind != SS_NODE_SCALAR)
            return ss_fail_at(
                reader->err, (*item)->at,
                "each entry of %s must be a name; put one that holds [ or : in quotes", field->key);
        SS_PUSH(reader->arena, *strings, (*item)->text);
    }
    return SS_OK;
}

ss_status ss_field_ranks(ss_reader *reader, const ss_field *field, const ss_node *node)
{
    uint32_t world_size = reader->job->world_size;
    ss_ranks ranks = {0};
    ss_node_list items = {0};

    SS_TRY(ss_reader_items(reader, field->key, node, &items));
    SS_EACH (item, items) {
        const char *text = (*item)->kind == SS_NODE_SCALAR ? (*item)->text : "";
        ss_ranks part = {0};
        if (strcasecmp(text, "all") == 0)
            ss_ranks_add(reader->arena, &part, 0, world_size - 1);
        else if (!ss_ranks_parse(reader->arena, text, world_size, &part))
            return ss_fail_at(reader->err, (*item)->at,
                              "'%.80s' is not among this job's ranks, which go from 0 to %u; give "
                              "numbers, or ranges as FIRST-LAST",
                              text, world_size - 1);
        SS_EACH (range, part)
            ss_ranks_add(reader->arena, &ranks, range->first, range->last);
        if (ranks.count > SS_MAX_RANK_RANGES)
            return ss_fail_at(reader->err, node->at,
                              "these ranks are too scattered; keep them to %u ranges",
                              SS_MAX_RANK_RANGES);
    }
    *(ss_ranks *)field->to = ranks;
    return SS_OK;
}

ss_status ss_field_named(ss_reader *reader, const ss_field *field, const ss_node *node)
{
    ss_field_reader *read = field->choices ? ss_field_choice : ss_field_count;
    ss_named_list *list = field->to;
    ss_node_list entries = {0};

    SS_TRY(ss_reader_entries(reader, field->key, node, &entries));
    SS_EACH (entry, entries) {
        if ((*entry)->kind == SS_NODE_NULL)
            continue;
        ss_named named = {.name = (*entry)->key, .at = (*entry)->key_at};
        ss_field value = {SS_FIELD(named.name, read, named.value), .max = field->max,
                          .choices = field->choices};
        SS_TRY(read(reader, &value, *entry));
        SS_PUSH(reader->arena, *list, named);
    }
    return SS_OK;
}
