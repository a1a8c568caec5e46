/* Python stacks, as each kind of report shows them. */
#ifndef SS_REPORT_STACK_H
#define SS_REPORT_STACK_H

#include "common/base/json_writer.h"
#include "common/plan/origin.h"

/* "train.py:12 in main: dist.barrier()", of the user's frame. NULL if the stack is empty. */
const char *ss_stack_location(ss_arena *arena, const ss_stack *stack);

/* The profiler's "Call stack": "train.py(12): main;", innermost first, in about `most` bytes. */
const char *ss_stack_for_trace(ss_arena *arena, const ss_stack *stack, size_t most);

/* Outermost first. An empty stack is left out. */
void ss_stack_write_json(ss_json *json, const ss_stack *stack);

#endif
