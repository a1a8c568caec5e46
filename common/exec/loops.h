/* Skipping the rounds of a loop once the executor's state repeats. */
#ifndef SS_EXEC_LOOPS_H
#define SS_EXEC_LOOPS_H

#include "common/exec/executor.h"

struct ss_loop_skipper *ss_loop_skipper_create(ss_arena *arena);

/* The class's cursor has just begun another round of a loop. This may move the whole executor on by
 * many rounds, to the state that walking them would leave. */
void ss_loop_repeats(ss_class_state *c);

#endif
