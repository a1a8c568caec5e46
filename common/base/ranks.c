#include "common/base/ranks.h"

#include <ctype.h>
#include <string.h>

#include "common/base/size.h"
#include "common/base/text.h"

#define RANGES_SHOWN 6

/* The index of the first range that ends at `rank` or later. */
static size_t first_reaching(const ss_ranks *ranks, uint32_t rank)
{
    size_t low = 0;
    size_t high = ranks->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ranks->at[middle].last < rank)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void ss_ranks_add(ss_arena *arena, ss_ranks *ranks, uint32_t first, uint32_t last)
{
    ss_rank_range merged = {first, last};
    size_t count = ranks->count;
    size_t start = first_reaching(ranks, first > 0 ? first - 1 : 0);
    size_t end = start;

    for (; end < count && ranks->at[end].first <= (uint64_t)last + 1; end++) {
        merged.first = (uint32_t)ss_min(merged.first, ranks->at[end].first);
        merged.last = (uint32_t)ss_max(merged.last, ranks->at[end].last);
    }
    /* One range takes the place of [start, end), which may be empty. */
    if (end == start)
        SS_PUSH(arena, *ranks, merged);
    memmove(ranks->at + start + 1, ranks->at + end, (count - end) * sizeof(merged));
    ranks->at[start] = merged;
    ranks->count = count + 1 - (end - start);
}

void ss_ranks_merge(ss_arena *arena, ss_ranks *ranks, const ss_ranks *more)
{
    SS_EACH (range, *more)
        ss_ranks_add(arena, ranks, range->first, range->last);
}

bool ss_ranks_contain(const ss_ranks *ranks, uint32_t rank)
{
    size_t index = first_reaching(ranks, rank);
    return index < ranks->count && ranks->at[index].first <= rank;
}

uint32_t ss_ranks_size(const ss_ranks *ranks)
{
    uint32_t size = 0;

    SS_EACH (range, *ranks)
        size += range->last - range->first + 1;
    return size;
}

const char *ss_ranks_describe(ss_arena *arena, const ss_ranks *ranks)
{
    uint32_t size = ss_ranks_size(ranks);
    ss_text text = {.arena = arena};

    if (size == 0)
        return "no ranks";
    ss_text_printf(&text, "%s", size == 1 ? "rank" : "ranks");
    for (size_t i = 0; i < ss_min(ranks->count, RANGES_SHOWN); i++) {
        ss_text_printf(&text, "%s %u", i > 0 ? "," : "", ranks->at[i].first);
        if (ranks->at[i].last > ranks->at[i].first)
            ss_text_printf(&text, "-%u", ranks->at[i].last);
    }
    if (ranks->count > RANGES_SHOWN)
        ss_text_printf(&text, ", ... (%s in all)", ss_format_count(arena, size));
    return ss_text_string(&text);
}

/* Take a rank and the spaces around it from `*text`. */
static bool take_rank(const char **text, uint32_t world_size, uint32_t *rank_out)
{
    const char *start = *text + strspn(*text, " ");
    const char *end = start;
    uint64_t rank = 0;

    for (; isdigit((unsigned char)*end); end++)
        rank = ss_add(ss_mul(rank, 10), (uint64_t)(*end - '0'));
    if (end == start || rank >= world_size)
        return false;
    *text = end + strspn(end, " ");
    *rank_out = (uint32_t)rank;
    return true;
}

bool ss_ranks_parse(ss_arena *arena, const char *text, uint32_t world_size, ss_ranks *ranks_out)
{
    ss_ranks ranks = {0};

    for (;; text++) {
        uint32_t first = 0;
        if (ranks.count == SS_MAX_RANK_RANGES || !take_rank(&text, world_size, &first))
            return false;
        uint32_t last = first;
        if (*text == '-') {
            text++;
            if (!take_rank(&text, world_size, &last) || last < first)
                return false;
        }
        ss_ranks_add(arena, &ranks, first, last);
        if (*text != ',')
            break;
    }
    if (*text != '\0')
        return false;
    *ranks_out = ranks;
    return true;
}

ss_ranks ss_ranks_without(ss_arena *arena, const ss_ranks *ranks, const ss_ranks *others)
{
    ss_ranks kept = {0};
    size_t next = 0;
    SS_EACH (range, *ranks) {
        uint32_t first = range->first;
        while (next < others->count && others->at[next].last < first)
            next++;
        for (size_t i = next; i < others->count && others->at[i].first <= range->last; i++) {
            if (others->at[i].first > first)
                ss_ranks_add(arena, &kept, first, others->at[i].first - 1);
            first = others->at[i].last + 1;
        }
        if (first <= range->last)
            ss_ranks_add(arena, &kept, first, range->last);
    }
    return kept;
}

uint32_t ss_ranks_overlap(const ss_ranks *ranks, const ss_ranks *others)
{
    uint32_t count = 0;
    for (size_t i = 0, j = 0; i < ranks->count && j < others->count;) {
        ss_rank_range a = ranks->at[i];
        ss_rank_range b = others->at[j];
        if (a.first <= b.last && b.first <= a.last)
            count += (uint32_t)(ss_min(a.last, b.last) - ss_max(a.first, b.first)) + 1;
        ++*(a.last < b.last ? &i : &j);
    }
    return count;
}

ss_ranks ss_ranks_common(ss_arena *arena, const ss_ranks *ranks, const ss_ranks *others)
{
    ss_ranks apart = ss_ranks_without(arena, ranks, others);
    return ss_ranks_without(arena, ranks, &apart);
}
