/* The readers of single messages. The log's scanner calls one wherever its keyword stands. */
#ifndef SS_DIAGNOSE_KEYWORDS_H
#define SS_DIAGNOSE_KEYWORDS_H

#include "common/diagnose/log.h"
#include "common/diagnose/window.h"

typedef struct ss_hit {
    ss_log *log;
    const ss_window *window;
    const char *start, *rest; /* of the keyword, and after it */
    ss_sign sign;             /* the keyword's */
} ss_hit;

typedef struct ss_keyword {
    const char *text; /* four characters or more, spaces aside */
    void (*read)(const ss_hit *hit);
    ss_sign sign;
} ss_keyword;

/* Each table ends with an empty row. */
extern const ss_keyword ss_collective_keywords[], ss_exception_keywords[], ss_memory_keywords[],
    ss_launcher_keywords[];

/* Where the message starts and ends; another process's may share its line. */
const char *ss_message_start(const ss_hit *hit);
const char *ss_message_end(const ss_hit *hit);

uint64_t ss_prefix_rank(const ss_hit *hit); /* of `[rank3]:`; else SS_UNKNOWN */
const char *ss_quote(const ss_hit *hit, const char *from, const char *to); /* in the log's arena */

/* Note that `rank`, or SS_UNKNOWN, printed a sign. Returns true for the sign's first line, whose
 * symptom is then quoted from `from`. */
bool ss_note_failure(const ss_hit *hit, ss_sign sign, uint64_t rank, const char *from);

/* The reader for a keyword that says it all. */
void ss_read_sign(const ss_hit *hit);

#endif
