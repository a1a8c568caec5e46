/* Plans to and from text in memory. */
#ifndef SS_TESTS_PLAN_TEXT_H
#define SS_TESTS_PLAN_TEXT_H

#include "common/plan/file.h"
#include "tests/unit/harness.h"

/* The file is called plan.yaml. */
ss_status try_plan(const char *text, ss_plan **plan_out, ss_error *err);
const ss_plan *plan_from(const char *text);

/* JSON, read as a long file is. */
ss_status try_streamed_plan(const char *text, size_t length, ss_plan **plan_out, ss_error *err);

const char *text_of(const ss_plan *plan);

#endif
