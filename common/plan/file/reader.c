#include "common/plan/file/reader.h"

#include <string.h>

#include "common/base/limits.h"
#include "common/base/size.h"
#include "common/base/text.h"

#define RECENT_TEXTS 16384
#define SHARED_NAME SIZE_MAX

ss_status ss_charge(ss_plan_reader *r, ss_position at, uint64_t bytes)
{
    r->table_bytes = ss_add(r->table_bytes, bytes);
    if (r->table_bytes <= SS_MAX_PLAN_TABLES_MIB * SS_MIB)
        return SS_OK;
    return ss_fail_at(r->err, at,
                      "the plan's communicators, origins, names and splits need more than the "
                      "limit of %d MiB; use fewer",
                      SS_MAX_PLAN_TABLES_MIB);
}

ss_status ss_keep_text(ss_plan_reader *r, const ss_node *node, const char **text_out)
{
    const char *text = NULL;
    SS_TRY(ss_node_string(node, &text, r->err));
    if (!text)
        return SS_OK;
    if (!r->recent_texts)
        r->recent_texts = SS_NEW(r->scratch, const char *, RECENT_TEXTS);
    const char **recent = &r->recent_texts[ss_hash_string(text) % RECENT_TEXTS];
    if (!ss_equal(*recent, text)) {
        size_t length = strlen(text);
        SS_TRY(ss_charge(r, node->at, ss_round_up(length + 1, _Alignof(max_align_t))));
        *recent = ss_copy_string(r->arena, text, length);
    }
    *text_out = *recent;
    return SS_OK;
}

ss_status ss_get_text(ss_plan_reader *r, const ss_node *map, const char *key, const char **text_out)
{
    return ss_keep_text(r, ss_node_get(map, key), text_out);
}

ss_status ss_get_flag(ss_plan_reader *r, const ss_node *map, const char *key, bool *flag_out)
{
    return ss_node_bool(ss_node_get(map, key), flag_out, r->err);
}

ss_status ss_get_number(ss_plan_reader *r, const ss_node *map, const char *key, uint32_t min,
                        uint32_t max, uint32_t *number_out)
{
    uint64_t number = *number_out;
    SS_TRY(ss_node_count(ss_node_get(map, key), min, max, &number, r->err));
    *number_out = (uint32_t)number;
    return SS_OK;
}

static bool is_digits(const char *text)
{
    return *text && !text[strspn(text, "0123456789")];
}

ss_status ss_get_bytes(ss_plan_reader *r, const ss_node *map, const char *key, uint64_t min,
                       uint64_t *bytes_out)
{
    const ss_node *node = ss_node_get(map, key);
    if (!node || node->kind != SS_NODE_SCALAR || is_digits(node->text))
        return ss_node_count(node, min, SS_MAX_PLAN_BYTES, bytes_out, r->err);
    if (!ss_parse_size(node->text, bytes_out) || *bytes_out < min || *bytes_out > SS_MAX_PLAN_BYTES)
        return ss_node_refuse(node, r->err,
                              "it must be a size %s 2^60 bytes, such as 4096 or 80GiB",
                              min ? "above 0 and up to" : "of up to");
    return SS_OK;
}

ss_status ss_get_word(ss_plan_reader *r, const ss_node *map, const char *key,
                      const char *const *words, size_t count, uint8_t *index_out)
{
    size_t index = *index_out;
    SS_TRY(ss_node_choice(ss_node_get(map, key), words, count, &index, r->err));
    *index_out = (uint8_t)index;
    return SS_OK;
}

ss_status ss_check_list(ss_plan_reader *r, const ss_node *node, size_t most)
{
    if (node && node->kind != SS_NODE_LIST)
        return ss_node_refuse(node, r->err, "it must be a list");
    if (node && node->items.count > most)
        return ss_fail_at(r->err, node->at, "%s has more than the limit of %s entries; use fewer",
                          node->key, ss_format_count(r->scratch, most));
    return SS_OK;
}

void ss_name_entry(ss_arena *arena, ss_lookup *names, const char *name, size_t index)
{
    void **slot = ss_lookup_slot(names, name);
    size_t *entry = SS_NEW(arena, size_t, 1);
    *entry = *slot ? SHARED_NAME : index;
    *slot = entry;
}

bool ss_is_only_name(const ss_lookup *names, const char *name)
{
    const size_t *entry = ss_lookup_get(names, name);
    return entry && *entry != SHARED_NAME;
}

ss_status ss_find_entry(ss_plan_reader *r, const ss_node *node, const ss_lookup *names,
                        const char *table, size_t count, uint32_t *index_out)
{
    const char *text = NULL;
    SS_TRY(ss_node_string(node, &text, r->err));
    if (!text)
        return SS_OK;
    if (count && !node->quoted && is_digits(text)) {
        uint64_t number = 0;
        SS_TRY(ss_node_count(node, 0, count - 1, &number, r->err));
        *index_out = (uint32_t)number;
        return SS_OK;
    }
    const size_t *entry = names ? ss_lookup_get(names, text) : NULL;
    if (!entry)
        return ss_node_refuse(node, r->err, "%s has no such entry; add it there", table);
    if (*entry == SHARED_NAME)
        return ss_node_refuse(node, r->err,
                              "several %s have this name; give the number of one, from 0", table);
    *index_out = (uint32_t)*entry;
    return SS_OK;
}
