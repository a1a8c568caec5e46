/* Importing a job in a test. */
#ifndef SS_TESTS_IMPORTED_H
#define SS_TESTS_IMPORTED_H

#include "common/import/import.h"
#include "tests/unit/harness.h"

#define FSDP_LAUNCH "distributed_type: FSDP\nnum_processes: 4\nnum_machines: 1\n"
#define OLD_RELEASE "transformers=4.52.3"

/* A config is the name of a file in files/, or the text of one if it has a colon. Texts become
 * the files first.yaml and second.yaml. */
typedef struct request {
    const char *configs[2];
    const char *set[2];
    const char *gpus, *gpu;
    const char *model; /* [tiny-llama.json] */
} request;

typedef struct imported {
    ss_job *job;
    const ss_import *import;
} imported;

ss_status try_import(ss_arena *arena, const request *wanted, imported *result_out, ss_error *err);
imported must_import(ss_arena *arena, const request *wanted);

/* The value of a dotted key of the job's scenario, as JSON without quotes; "null" if absent. */
const char *value_at(ss_arena *arena, const ss_job *job, const char *key);

#endif
