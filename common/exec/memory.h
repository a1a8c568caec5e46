/* A rank's buffers: blocks from the caching allocator, host memory, and the payload's storage. */
#ifndef SS_EXEC_MEMORY_H
#define SS_EXEC_MEMORY_H

#include "common/exec/executor.h"

void ss_memory_open(ss_rank_state *rank);
void ss_memory_close(ss_rank_state *rank);
void ss_memory_begin_section(ss_rank_state *rank, uint32_t section);
void ss_memory_allocate(ss_rank_state *rank, const ss_op *op);
void ss_memory_record_stream(ss_rank_state *rank, const ss_op *op);
void ss_memory_free(ss_rank_state *rank, const ss_op *op);
void ss_memory_empty_cache(ss_rank_state *rank);
void ss_memory_host_waited(ss_rank_state *rank);
void ss_memory_describe(ss_rank_state *rank, ss_loop_state *state);

#endif
