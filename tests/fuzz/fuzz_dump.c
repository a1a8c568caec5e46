#include <string.h>

#include "common/diagnose/diagnosis.h"
#include "tests/fuzz/fuzz.h"

/* The input is up to four dumps, pickle or JSON, with a line of dashes between them. */
SS_FUZZ(dump)
{
    static const char separator[] = "\n----\n";
    ss_evidence *evidence = ss_evidence_create(arena);
    const char *end = bytes + length;
    for (uint32_t rank = 0; rank < 4 && bytes; rank++) {
        const char *next = memmem(bytes, (size_t)(end - bytes), separator, strlen(separator));
        size_t size = (size_t)((next ? next : end) - bytes);
        ss_error err;
        bool is_used = ss_dumps_add(&evidence->dumps, rank, "input",
                                    ss_copy_string(arena, bytes, size), size, &err) == SS_OK;
        SS_INVARIANT(is_used == ss_ranks_contain(&evidence->dumps.ranks, rank));
        SS_INVARIANT(is_used || ss_starts_with(err.message, "input:"));
        bytes = next ? next + strlen(separator) : NULL;
    }
    const ss_diagnosis *diagnosis = ss_diagnose(arena, evidence, 0);
    SS_INVARIANT(diagnosis->findings.count <= 1);
    SS_INVARIANT(!ss_ranks_overlap(&diagnosis->culprits, &diagnosis->bystanders));
}
