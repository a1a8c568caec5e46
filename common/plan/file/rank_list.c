#include "common/plan/file/rank_list.h"

#include <ctype.h>
#include <stdlib.h>

#include "common/base/number.h"
#include "common/base/size.h"
#include "common/base/text.h"

static bool take_number(const char **text, uint64_t *number_out)
{
    const char *digit = ss_skip_spaces(*text);
    if (!isdigit((unsigned char)*digit))
        return false;
    for (*number_out = 0; isdigit((unsigned char)*digit); digit++)
        *number_out = ss_add(ss_mul(*number_out, 10), (uint64_t)(*digit - '0'));
    *text = ss_skip_spaces(digit);
    return true;
}

static bool take_sign(const char **text, char sign)
{
    bool found = **text == sign;
    *text += found;
    return found;
}

static bool take_run(const char **text, uint32_t world_size, ss_rank_run *run_out)
{
    uint64_t first = 0;
    uint64_t stride = 1;
    if (!take_number(text, &first))
        return false;
    uint64_t last = first;
    if (take_sign(text, '-') &&
        (!take_number(text, &last) || (take_sign(text, ':') && !take_number(text, &stride))))
        return false;
    if (ss_max(first, last) >= world_size || stride == 0 || stride > world_size)
        return false;
    uint64_t span = ss_max(first, last) - ss_min(first, last);
    *run_out = (ss_rank_run){(uint32_t)first, (uint32_t)(span / stride + 1),
                             last < first ? -(int32_t)stride : (int32_t)stride};
    return true;
}

static bool take_runs(ss_arena *arena, const ss_node *node, uint32_t world_size, ss_rank_runs *runs)
{
    const char *text = node->kind == SS_NODE_SCALAR ? node->text : "";
    do {
        ss_rank_run run;
        if (runs->count > world_size || !take_run(&text, world_size, &run))
            return false;
        SS_PUSH(arena, *runs, run);
    } while (take_sign(&text, ','));
    return !*text;
}

ss_status ss_read_rank_list(ss_arena *arena, const ss_node *node, uint32_t world_size,
                            ss_rank_runs *runs_out, ss_error *err)
{
    ss_rank_runs runs = {0};
    bool is_list = node->kind == SS_NODE_LIST && node->items.count;
    for (size_t i = 0; i < (is_list ? node->items.count : 1); i++) {
        const ss_node *part = is_list ? node->items.at[i] : node;
        if (!take_runs(arena, part, world_size, &runs))
            return ss_node_refuse(part, err,
                                  "it must name ranks from 0 to %u, each once: a number, "
                                  "FIRST-LAST, FIRST-LAST:STRIDE or a list of these",
                                  world_size - 1);
    }
    if (ss_rank_list_size(&runs) > world_size)
        return ss_node_refuse(node, err, "it names a rank twice; name each once");
    *runs_out = runs;
    return SS_OK;
}

uint64_t ss_rank_list_size(const ss_rank_runs *runs)
{
    uint64_t size = 0;
    SS_EACH (run, *runs)
        size += run->count;
    return size;
}

const char *ss_format_rank_list(ss_arena *arena, const ss_rank_runs *runs)
{
    ss_text text = {.arena = arena};
    SS_EACH (run, *runs) {
        ss_text_printf(&text, "%s%u", text.length ? "," : "", run->first);
        if (run->count > 1)
            ss_text_printf(&text, "-%u", ss_rank_in_run(run, run->count - 1));
        if (run->count > 1 && abs(run->stride) > 1)
            ss_text_printf(&text, ":%d", abs(run->stride));
    }
    return ss_text_string(&text);
}

const char *ss_format_rank_set(ss_arena *arena, const ss_ranks *ranks)
{
    ss_rank_runs runs = {0};
    SS_EACH (range, *ranks) {
        if (range->first == range->last)
            ss_rank_runs_add(arena, &runs, range->first);
        else
            SS_PUSH(arena, runs, (ss_rank_run){range->first, range->last - range->first + 1, 1});
    }
    return ss_format_rank_list(arena, &runs);
}
