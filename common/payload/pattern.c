#include "common/payload/pattern.h"

#include "common/exec/observer.h"

static void transfer_nothing(void *context, ss_executor *x, const ss_parties *parties)
{
    (void)context;
    (void)parties;
    SS_ISSUE(x, ss_fail(x->err, SS_EINPUT, "a plan without parameters cannot be run yet"));
}

const ss_observer *ss_pattern_payload(ss_arena *arena, const ss_payload_options *options)
{
    (void)options;
    ss_observer *observer = SS_NEW(arena, ss_observer, 1);
    observer->transfer = transfer_nothing;
    return observer;
}
