#include "common/plan/file/programs.h"

#include "common/base/indices.h"
#include "common/plan/file/rank_list.h"

typedef struct owners {
    const ss_node *list;
    int32_t *of_rank; /* programs, or SS_NONE */
    int32_t of_rest;  /* the one that names no ranks */
} owners;

static uint32_t line_of(const owners *o, int32_t program)
{
    return o->list->items.at[program]->at.line;
}

static ss_status claim_rest(ss_plan_reader *r, owners *o, int32_t program)
{
    if (o->of_rest != SS_NONE)
        return ss_fail_at(r->err, o->list->items.at[program]->at,
                          "ranks is missing here and on line %u; only one program can take the "
                          "remaining ranks",
                          line_of(o, o->of_rest));
    o->of_rest = program;
    return SS_OK;
}

static ss_status claim_ranks(ss_plan_reader *r, owners *o, int32_t program)
{
    static const char *const keys[] = {"ops", "ranks", NULL};
    const ss_node *map = o->list->items.at[program];
    const ss_node *node = ss_node_get(map, "ranks");
    ss_rank_runs runs = {0};
    SS_TRY(ss_node_check_keys(map, "a program", keys, 1, r->err));
    SS_TRY(ss_check_list(r, ss_node_get(map, "ops"), SIZE_MAX));
    if (!node)
        return claim_rest(r, o, program);
    SS_TRY(ss_read_rank_list(r->scratch, node, r->plan->machine.world_size, &runs, r->err));
    SS_EACH (run, runs) {
        for (uint32_t i = 0; i < run->count; i++) {
            uint32_t rank = ss_rank_in_run(run, i);
            if (o->of_rank[rank] != SS_NONE)
                return ss_fail_at(r->err, node->at,
                                  "rank %u already has the program of line %u; name it once", rank,
                                  line_of(o, o->of_rank[rank]));
            o->of_rank[rank] = program;
        }
    }
    return SS_OK;
}

static ss_status hand_out_ranks(ss_plan_reader *r, const owners *o)
{
    for (uint32_t rank = 0; rank < r->plan->machine.world_size; rank++) {
        int32_t owner = o->of_rank[rank] == SS_NONE ? o->of_rest : o->of_rank[rank];
        if (owner == SS_NONE)
            return ss_fail_at(r->err, o->list->key_at,
                              "rank %u has no program; give it one, even with `ops: []`", rank);
        ss_program *program = &r->plan->programs.at[owner];
        if (!program->ranks.count)
            program->rank = rank;
        ss_ranks_add(r->arena, &program->ranks, rank, rank);
    }
    if (o->of_rest != SS_NONE && !r->plan->programs.at[o->of_rest].ranks.count)
        return ss_fail_at(r->err, o->list->items.at[o->of_rest]->at,
                          "no rank remains for this program; remove it, or enlarge the cluster");
    return SS_OK;
}

ss_status ss_read_program_ranks(ss_plan_reader *r, const ss_node *list)
{
    owners o = {list, ss_no_indices(r->scratch, r->plan->machine.world_size), SS_NONE};
    SS_TRY(ss_check_list(r, list, SIZE_MAX));
    SS_TRY(ss_charge(r, list->at, 2 * list->items.count * sizeof(ss_program)));
    for (size_t i = 0; i < list->items.count; i++) {
        SS_TRY(claim_ranks(r, &o, (int32_t)i));
        SS_PUSH(r->arena, r->plan->programs, (ss_program){0});
    }
    return hand_out_ranks(r, &o);
}
