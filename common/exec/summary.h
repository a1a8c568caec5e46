/* Gathering the ranks' figures into the outcome. */
#ifndef SS_EXEC_SUMMARY_H
#define SS_EXEC_SUMMARY_H

#include "common/exec/executor.h"

void ss_summarise(ss_executor *x); /* collective */

#endif
