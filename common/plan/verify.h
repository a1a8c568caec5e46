/* Proving that a plan's streams do not race, before real ones carry a payload through it. */
#ifndef SS_PLAN_VERIFY_H
#define SS_PLAN_VERIFY_H

#include "common/plan/plan.h"

/* SS_EINTERNAL, naming the operation, unless in every program:
 *  - a buffer is used only while it lives, and is freed once;
 *  - a write is ordered after every earlier use of its buffer, and a read after the last write;
 *  - a new buffer's uses are ordered after those of any freed buffer whose block it may have got.
 */
ss_status ss_plan_verify(const ss_plan *plan, ss_error *err);

#endif
