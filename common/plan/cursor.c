#include "common/plan/cursor.h"

#include "common/base/size.h"

const ss_op *ss_cursor_next(ss_cursor *cursor)
{
    while (cursor->next < cursor->program->ops.count) {
        const ss_op *op = &cursor->program->ops.at[cursor->next++];
        if (op->kind == SS_OP_LOOP) {
            SS_INVARIANT(cursor->depth < SS_LOOP_DEPTH);
            cursor->loops[cursor->depth].start = cursor->next;
            cursor->loops[cursor->depth++].left = op->repeat;
        } else if (op->kind != SS_OP_END_LOOP) {
            return op;
        } else if (cursor->depth && --cursor->loops[cursor->depth - 1].left) {
            cursor->next = cursor->loops[cursor->depth - 1].start;
        } else {
            cursor->depth--;
        }
    }
    return NULL;
}

uint64_t ss_program_count(const ss_program *program, bool (*counts)(const ss_op *op))
{
    uint64_t rounds[SS_LOOP_DEPTH + 1] = {1};
    uint32_t depth = 0;
    uint64_t total = 0;
    SS_EACH (op, program->ops) {
        if (op->kind == SS_OP_LOOP && depth < SS_LOOP_DEPTH) {
            rounds[depth + 1] = ss_mul(rounds[depth], op->repeat);
            depth++;
        } else if (op->kind == SS_OP_END_LOOP && depth) {
            depth--;
        } else if (!counts || counts(op)) {
            total = ss_add(total, rounds[depth]);
        }
    }
    return total;
}
