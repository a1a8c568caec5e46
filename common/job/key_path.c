#include "common/job/key_path.h"

#include <string.h>

#include "common/base/size.h"
#include "common/base/text.h"

static bool follows_map_of_names(const char *key, size_t start)
{
    static const char *const maps[] = {"model.dtypes.", "model.devices.", "model.extra_parameters.",
                                       "parallel.tensor.plan."};

    for (size_t i = 0; i < SS_COUNT(maps); i++)
        if (start == strlen(maps[i]) && ss_starts_with(key, maps[i]))
            return true;
    return false;
}

size_t ss_key_part_length(const char *key, size_t start)
{
    return follows_map_of_names(key, start) ? strlen(key + start) : strcspn(key + start, ".");
}

bool ss_key_part_is_fixed(const char *key, size_t start)
{
    static const char *const free_forms[] = {"model.config.", "expect."};

    for (size_t i = 0; i < SS_COUNT(free_forms); i++)
        if (start >= strlen(free_forms[i]) && ss_starts_with(key, free_forms[i]))
            return false;
    return !follows_map_of_names(key, start);
}

bool ss_key_part_is_number(const char *part, size_t length)
{
    return length > 0 && strspn(part, "0123456789") >= length;
}

size_t ss_key_part_index(const ss_node *parent, const char *part, size_t length)
{
    if (parent->kind == SS_NODE_LIST && ss_key_part_is_number(part, length)) {
        uint64_t number = 0;
        for (size_t i = 0; i < length; i++)
            number = ss_add(ss_mul(number, 10), (uint64_t)(part[i] - '0'));
        return number > 0 ? (size_t)(number - 1) : SS_NO_ENTRY;
    }
    for (size_t i = 0; parent->kind == SS_NODE_MAP && i < parent->items.count; i++) {
        const char *key = parent->items.at[i]->key;
        if (strncmp(key, part, length) == 0 && key[length] == '\0')
            return i;
    }
    return SS_NO_ENTRY;
}
