#include "common/diagnose/diagnosis.h"
#include "tests/fuzz/fuzz.h"

static const ss_diagnosis *diagnose_in_pieces(ss_arena *arena, const char *bytes, size_t length,
                                              size_t piece)
{
    ss_evidence *evidence = ss_evidence_create(arena);
    for (size_t done = 0; done < length; done += piece)
        ss_log_feed(evidence->log, bytes + done, length - done < piece ? length - done : piece);
    ss_log_end_file(evidence->log);
    return ss_diagnose(arena, evidence, 0);
}

/* How a log arrives makes no difference. */
SS_FUZZ(log)
{
    const ss_diagnosis *whole = diagnose_in_pieces(arena, bytes, length, length);
    const ss_diagnosis *pieces = diagnose_in_pieces(arena, bytes, length, 7);
    SS_INVARIANT(whole->findings.count == pieces->findings.count);
    for (size_t i = 0; i < whole->findings.count; i++) {
        SS_INVARIANT(ss_is_error(&whole->findings.at[i]));
        SS_INVARIANT(ss_equal(whole->findings.at[i].cause, pieces->findings.at[i].cause));
    }
    SS_INVARIANT(!ss_ranks_overlap(&whole->culprits, &whole->bystanders));
}
