/* Checking the payload. Kernels add checksums to a rank's cells as the run goes, and the processes
 * compare them at its end.
 *
 *   gathers      what each rank received is the sum of what its group sent: exact on any backend
 *   gradients    the simulator's equal the reference's; a GPU's lie within a bound of the true mean
 *   weights      the simulator's equal the reference's at the end; on any backend, replicas agree
 */
#ifndef SS_PAYLOAD_CHECKS_H
#define SS_PAYLOAD_CHECKS_H

#include "common/payload/state.h"

void ss_checks_open(ss_rank_state *played);
void ss_check_gather(ss_rank_state *played, const ss_party *party, bool before);
void ss_check_gradient(ss_rank_state *played, const ss_op *op);

/* Collective: fill in the digest, and the verdict on the payload if the job ran to its end. */
void ss_checks_conclude(ss_executor *x);

#endif
