/* Reading logs as a stream. */
#ifndef SS_DIAGNOSE_LOG_SCANNER_H
#define SS_DIAGNOSE_LOG_SCANNER_H

#include "common/diagnose/log.h"

ss_log *ss_log_create(ss_arena *arena);
void ss_log_feed(ss_log *log, const char *bytes, size_t length); /* in pieces of any size */
void ss_log_end_file(ss_log *log);

#endif
