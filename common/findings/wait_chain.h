/* Who waits for whom in a hang, by the plan alone. */
#ifndef SS_FINDINGS_WAIT_CHAIN_H
#define SS_FINDINGS_WAIT_CHAIN_H

#include "common/exec/outcome.h"
#include "common/findings/finding.h"

/* The executor closes a cycle at any rank of a class. Go round again until a rank recurs. */
ss_wait_chain ss_close_on_a_rank(ss_arena *arena, const ss_plan *plan, const ss_wait_chain *chain);

/* Fill in the finding's `chain`, `is_cycle` and `chain_end`. */
void ss_report_wait_chain(ss_arena *arena, const ss_plan *plan, const ss_wait_chain *chain,
                          ss_finding *finding);

const char *ss_hang_cause(ss_arena *arena, const ss_plan *plan, const ss_wait_chain *chain);

/* "collective 3 of the world group", or "send 3 on the world group". */
const char *ss_call_number(ss_arena *arena, const ss_plan *plan, const ss_op *call, uint64_t seq);

#endif
