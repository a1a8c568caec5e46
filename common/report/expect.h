/* Comparing a result with its scenario's `expect`. */
#ifndef SS_REPORT_EXPECT_H
#define SS_REPORT_EXPECT_H

#include "common/findings/result.h"

/* A sentence for each difference; none if the result is as expected. */
ss_strings ss_expect_differences(ss_arena *arena, const ss_result *result);

#endif
