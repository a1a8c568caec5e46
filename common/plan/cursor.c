#include "common/plan/cursor.h"

#include "common/base/size.h"

static bool is_wanted(const ss_cursor *cursor, const ss_op *op)
{
    return !cursor->only || cursor->only(op);
}

/* One round is enough of a loop that holds nothing wanted. */
static uint64_t rounds_to_read(const ss_cursor *cursor, const ss_op *loop)
{
    const ss_op *op = loop + 1;
    for (int depth = 1; depth; op++) {
        if (op->kind == SS_OP_LOOP || op->kind == SS_OP_END_LOOP)
            depth += op->kind == SS_OP_LOOP ? 1 : -1;
        else if (is_wanted(cursor, op))
            return loop->repeat;
    }
    return 1;
}

const ss_op *ss_cursor_next(ss_cursor *cursor)
{
    cursor->repeated = 0;
    while (cursor->next < cursor->program->ops.count) {
        const ss_op *op = &cursor->program->ops.at[cursor->next++];
        if (op->kind == SS_OP_LOOP) {
            SS_INVARIANT(cursor->depth < SS_LOOP_DEPTH);
            cursor->loops[cursor->depth].start = cursor->next;
            cursor->loops[cursor->depth++].left = rounds_to_read(cursor, op);
        } else if (op->kind != SS_OP_END_LOOP) {
            if (is_wanted(cursor, op))
                return op;
        } else if (cursor->depth && --cursor->loops[cursor->depth - 1].left) {
            cursor->next = cursor->loops[cursor->depth - 1].start;
            cursor->repeated = cursor->depth;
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
