/* Users' own files to a job: a model's config or printed tree, and the settings of accelerate,
 * the Trainer or axolotl, taken as those libraries take them. docs/your-files.md has the rules. */
#ifndef SS_IMPORT_IMPORT_H
#define SS_IMPORT_IMPORT_H

#include "common/job/override.h"

/* The JOB arguments. Either `scenario`, or `model` and `configs`; absent ones are NULL. */
typedef struct ss_job_files {
    const char *scenario;
    const char *model;
    ss_strings configs;
    const char *gpu, *gpus;
    ss_overrides overrides;
} ss_job_files;

/* Where a job's values came from. */
typedef struct ss_import ss_import;

/* Read the job. The defaults that were taken lead its assumptions. Failures are SS_EINPUT. */
ss_status ss_import_job(ss_arena *arena, const ss_job_files *files, ss_job **job_out,
                        const ss_import **import_out, ss_error *err);

/* A fix's title in the keys of the user's own files. What those files cannot say stays as `title`
 * has it. */
const char *ss_import_reword_fix(ss_arena *arena, const ss_import *import, const char *title,
                                 const ss_overrides *set);

/* If the wrap policy names a class that the model lacks, a sentence on how the user's files led to
 * that name; otherwise NULL. */
const char *ss_import_explain_missing_class(const ss_import *import);

/* The job as a scenario that needs no other file for its model: commented YAML, or JSON. */
const char *ss_import_print(ss_arena *arena, const ss_import *import, bool as_json);

#endif
