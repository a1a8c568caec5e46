/* Reading a plan from a parsed or a streamed document. */
#ifndef SS_PLAN_FILE_READ_H
#define SS_PLAN_FILE_READ_H

#include "common/base/document.h"
#include "common/plan/plan.h"

typedef struct ss_plan_source {
    const char *name;
    const ss_node *tree; /* or NULL, and then */
    FILE *json;          /* which is read twice from its start */
    uint64_t bytes;      /* of that file */
} ss_plan_source;

/* As ss_plan_read(). The plan keeps nothing of the source. */
ss_status ss_plan_read_from(ss_arena *arena, ss_plan_source source, ss_plan **plan_out,
                            ss_error *err);

#endif
