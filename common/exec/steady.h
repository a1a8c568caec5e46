/* Proving from three states, a period apart, that the executor will go on in the same way.
 *
 * All that is discrete must be equal in the three. What remains is counters and times, and a period
 * maps those by a function that is linear for as long as every comparison of two times goes the
 * same way. So if both periods moved each by the same amount, later ones will too, until a
 * comparison whose margin is shrinking turns. That may well happen: a host may gain on its GPU by a
 * little in each step.
 */
#ifndef SS_EXEC_STEADY_H
#define SS_EXEC_STEADY_H

#include "common/exec/loop_state.h"

typedef struct ss_periods {
    const ss_loop_state *states[3];
    const double *margins[2]; /* of the comparisons in each period */
    size_t margin_count;
    uint64_t ops; /* in one period, each of which may have rounded a time */
} ss_periods;

/* How many more periods are sure to be like these two; UINT64_MAX for any number. */
uint64_t ss_steady_periods(const ss_periods *periods);

/* Move the counters and times on from the last state. */
void ss_skip_periods(const ss_periods *periods, uint64_t count);

#endif
