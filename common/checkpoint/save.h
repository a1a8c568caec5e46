/* Saving one part of a checkpoint. Each element's place follows from the plan, so pieces go
 * straight to their files; the headers, which hold the checksums, are written last. */
#ifndef SS_CHECKPOINT_SAVE_H
#define SS_CHECKPOINT_SAVE_H

#include "common/checkpoint/request.h"

#define SS_FILE_LIMIT_BYTES UINT64_C(5000000000) /* as transformers splits a model */

typedef struct ss_saver ss_saver;

/* Local, and touches no file. A full save is split between tensors to stay within `limit_bytes`. */
ss_saver *ss_saver_open(const ss_request *request, const char *folder,
                        const ss_training_state *training, uint64_t limit_bytes);

/* Local. What the part does not store from that rank is skipped. */
ss_status ss_saver_write(ss_saver *saver, uint32_t rank, const ss_piece *piece, ss_error *err);

/* Collective. On SS_OK all files are whole and on the disk; SS_EINPUT if a rank left its share out.
 */
ss_status ss_saver_finish(ss_saver *saver, ss_error *err);

void ss_saver_close(ss_saver *saver); /* accepts NULL */

#endif
