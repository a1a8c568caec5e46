/* The logs and dumps that a user hands in. */
#ifndef SS_DIAGNOSE_EVIDENCE_H
#define SS_DIAGNOSE_EVIDENCE_H

#include "common/diagnose/dump.h"
#include "common/diagnose/log_scanner.h"

typedef struct ss_evidence {
    ss_log *log;
    ss_dumps dumps;
    size_t log_count;
    ss_strings unusable; /* for each dump that was left out, its name and why */
} ss_evidence;

ss_evidence *ss_evidence_create(ss_arena *arena);

/* Read files, folders and, for "-", standard input. Their order has no effect. SS_EINPUT if a path
 * cannot be read, or if not one log or dump can be used. */
ss_status ss_evidence_read(ss_arena *arena, const ss_strings *paths, ss_evidence **evidence_out,
                           ss_error *err);

#endif
