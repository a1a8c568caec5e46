/* Reading a program in the order in which it runs, loops unrolled. */
#ifndef SS_PLAN_CURSOR_H
#define SS_PLAN_CURSOR_H

#include "common/plan/plan.h"

/* Start with `ss_cursor cursor = {.program = program}`. */
typedef struct ss_cursor {
    const ss_program *program;
    bool (*only)(const ss_op *op); /* optional: other operations are passed over */
    size_t next;
    uint32_t depth;
    uint32_t repeated; /* the depth of the loop that the last step began anew, or 0 */
    struct {
        size_t start;
        uint64_t left; /* rounds, with the one under way */
    } loops[SS_LOOP_DEPTH];
} ss_cursor;

/* The next operation that is no loop marker, or NULL at the end. */
const ss_op *ss_cursor_next(ss_cursor *cursor);

/* How many operations the program runs, or how many of those `counts` accepts if it is not NULL. */
uint64_t ss_program_count(const ss_program *program, bool (*counts)(const ss_op *op));

#endif
