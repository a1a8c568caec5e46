/* What a run on GPUs measured, for programs and for people. */
#ifndef SS_REPORT_MEASURED_H
#define SS_REPORT_MEASURED_H

#include "common/exec/measured.h"

void ss_measured_write_json(ss_json *json, const char *key, const ss_plan *plan,
                            const ss_measured *measured);

/* Whole lines, safe on a terminal. */
void ss_measured_write_text(ss_text *text, const ss_plan *plan, const ss_measured *measured);

/* Write the file that `cluster.profile` reads. On SS_ESYSTEM an earlier file is as it was. */
ss_status ss_profile_save(ss_arena *arena, const ss_measured *measured, const char *path,
                          ss_error *err);

#endif
