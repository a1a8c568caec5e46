/* The messages that tell of a failure by their words alone. */
#ifndef SS_DIAGNOSE_LOG_PATTERNS_H
#define SS_DIAGNOSE_LOG_PATTERNS_H

#include "common/findings/finding.h"

typedef enum ss_sign {
    SS_SIGN_GPU_MEMORY,
    SS_SIGN_FAILED_CLONE,
    SS_SIGN_HOST_MEMORY,
    SS_SIGN_KILLED,
    SS_SIGN_STALE_VIEW,
    SS_SIGN_FREED_STORAGE,
    SS_SIGN_FLAT_SHARD,
    SS_SIGN_MIXED_TENSOR,
    SS_SIGN_MIXED_TRAINABLE,
    SS_SIGN_MIXED_DTYPES,
    SS_SIGN_MISSING_CLASS,
    SS_SIGN_UNUSED_PARAMETER,
    SS_SIGN_TIE_ACROSS_UNITS,
    SS_SIGN_WRAPPED_CONTAINER,
    SS_SIGN_FALSE_ROOT,
    SS_SIGN_NOTHING_TRAINS,
    SS_SIGN_STATE_ON_HOST,
    SS_SIGN_NO_FSDP2,
    SS_SIGN_NO_BF16,
    SS_SIGN_FORWARD_ORDER,
    SS_SIGN_OTHER_MODEL,
    /* These say less than a line that names a collective. */
    SS_FIRST_VAGUE_SIGN,
    SS_SIGN_CHECKER = SS_FIRST_VAGUE_SIGN,
    SS_SIGN_GLOO_SIZE,
    SS_SIGN_GARBAGE_SIZE,
    SS_SIGN_STORE_TIMEOUT,
    SS_SIGN_TIMEOUT,
    SS_SIGN_COUNT
} ss_sign;

typedef struct ss_sign_meaning {
    ss_finding_kind kind;
    const char *what; /* happens on the ranks that print it */
    const char *cause;
} ss_sign_meaning;

const ss_sign_meaning *ss_meaning_of(ss_sign sign);

#endif
