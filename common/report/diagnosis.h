/* A diagnosis, for people and as JSON. docs/diagnose.md lists the fields. */
#ifndef SS_REPORT_DIAGNOSIS_H
#define SS_REPORT_DIAGNOSIS_H

#include "common/base/json_writer.h"
#include "common/diagnose/diagnosis.h"
#include "common/report/console.h"

void ss_diagnosis_write_text(ss_console *console, const ss_diagnosis *diagnosis);
void ss_diagnosis_write_json(ss_json *json, const ss_diagnosis *diagnosis);

#endif
