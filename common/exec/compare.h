/* Whether the parties' sides of one call fit together. */
#ifndef SS_EXEC_COMPARE_H
#define SS_EXEC_COMPARE_H

#include "common/exec/executor.h"

ss_match_status ss_compare_parties(const ss_plan *plan, const ss_parties *parties);

#endif
