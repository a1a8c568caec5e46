/* What the tests of logs and dumps share. */
#ifndef SS_TESTS_DIAGNOSED_H
#define SS_TESTS_DIAGNOSED_H

#include "common/diagnose/diagnosis.h"
#include "tests/unit/harness.h"

static inline const ss_diagnosis *diagnose_log(ss_arena *arena, const char *bytes, size_t length)
{
    ss_evidence *evidence = ss_evidence_create(arena);
    ss_log_feed(evidence->log, bytes, length);
    ss_log_end_file(evidence->log);
    return ss_diagnose(arena, evidence, 0);
}

static inline void put_ranks(ss_text *text, const char *label, const ss_ranks *ranks)
{
    if (ranks->count)
        ss_text_printf(text, "; %s %s", label,
                       strchr(ss_ranks_describe(text->arena, ranks), ' ') + 1);
}

/* The facts of a diagnosis in a line: "hang 23; on 1; broadcast 8>8 by 1; missing 0". */
static inline const char *facts_of(ss_arena *arena, const ss_diagnosis *diagnosis)
{
    ss_text text = {.arena = arena};
    SS_EACH (finding, diagnosis->findings) {
        ss_text_printf(&text, "%s%s", text.length ? " | " : "",
                       ss_finding_kind_name(finding->kind));
        if (finding->seq || finding->bytes)
            ss_text_printf(&text, " %ju", (uintmax_t)(finding->seq + finding->bytes));
        put_ranks(&text, "on", &finding->ranks);
        SS_EACH (call, finding->calls) {
            const char *sizes =
                ss_format(arena, " %ju>%ju", (uintmax_t)call->numel_in, (uintmax_t)call->numel_out);
            put_ranks(&text, ss_format(arena, "%s%s by", call->op, call->has_sizes ? sizes : ""),
                      &call->ranks);
        }
        put_ranks(&text, "missing", &finding->missing);
    }
    put_ranks(&text, "culprits", &diagnosis->culprits);
    put_ranks(&text, "bystanders", &diagnosis->bystanders);
    return text.length ? ss_text_string(&text) : "unknown";
}

#endif
