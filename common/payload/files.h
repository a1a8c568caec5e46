/* Saves and loads that touch the disk: moving runs of elements between buffers and files. */
#ifndef SS_PAYLOAD_FILES_H
#define SS_PAYLOAD_FILES_H

#include "common/payload/state.h"

bool ss_files_try_gate(ss_class_state *c); /* true if a save or load opened or closed */
void ss_files_transfer(ss_rank_state *played, const ss_op *op);
void ss_files_fill(ss_rank_state *played,
                   const ss_op *op);  /* its target, with the initial weights */
void ss_files_commit(ss_executor *x); /* collective, once a save has been made */
void ss_files_finish(ss_executor *x); /* collective */

#endif
