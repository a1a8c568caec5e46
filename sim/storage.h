/* Host memory for the payload's buffers. A step frees and takes the same sizes over and over, and
 * fresh pages cost more than the arithmetic on them, so freed buffers are kept by size. */
#ifndef SS_SIM_STORAGE_H
#define SS_SIM_STORAGE_H

#include <stdint.h>

#define SS_STORAGE_CLASSES 256

/* All zeroes is an empty one. */
typedef struct ss_storage {
    struct ss_stored *all;
    struct ss_stored *idle[SS_STORAGE_CLASSES];
} ss_storage;

/* NULL if the host refuses. The contents are zeroes, or an earlier buffer's. */
void *ss_storage_take(ss_storage *storage, uint64_t bytes);
void ss_storage_give(ss_storage *storage, void *data);
void ss_storage_release_all(ss_storage *storage);

#endif
