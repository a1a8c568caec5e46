#include "common/findings/tally.h"

double *ss_tally(ss_arena *arena, const ss_plan *plan, const ss_program *program, const ss_op *end,
                 double (*weigh)(const ss_op *op))
{
    double *sums = SS_NEW(arena, double, plan->sections.count);
    double rounds[SS_LOOP_DEPTH + 1] = {1};
    size_t depth = 0;
    SS_EACH (op, program->ops) {
        if (op == end)
            break;
        if (op->kind == SS_OP_LOOP && depth < SS_LOOP_DEPTH) {
            rounds[depth + 1] = rounds[depth] * (double)op->repeat;
            depth++;
        } else if (op->kind == SS_OP_END_LOOP && depth) {
            depth--;
        } else {
            sums[op->section] += rounds[depth] * weigh(op);
        }
    }
    return sums;
}
