/* What usually helps. Unlike a fix, it has not been simulated. */
#include <string.h>

#include "common/findings/script/wording.h"

#define MOST_SIGNS 6

static const struct {
    ss_finding_kind kind;
    const char *page, *advice;
    const char *signs[MOST_SIGNS];
} causes[SS_KNOWN_CAUSES] = {
#define CAUSE(name, kind, page, advice, ...) {kind, page, advice, {__VA_ARGS__}},
#include "common/findings/script/causes.def"
#undef CAUSE
};

void ss_advise(ss_arena *arena, ss_known_cause cause, ss_finding *finding)
{
    const char *advice = causes[cause].advice, *page = causes[cause].page;
    finding->advice = page ? ss_format(arena, "%s See docs/failures/%s.md.", advice, page) : advice;
}

static bool has_units(const ss_plan *plan)
{
    SS_EACH (origin, plan->origins)
        if (origin->unit)
            return true;
    return false;
}

/* Without FSDP, the signs of a sharded weight are ordinary mistakes of shape. */
void ss_advise_on_message(ss_arena *arena, const ss_plan *plan, const char *message,
                          ss_finding *finding)
{
    bool is_sharded = has_units(plan);
    for (ss_known_cause cause = 0; cause < SS_KNOWN_CAUSES; cause++)
        for (size_t i = 0; i < MOST_SIGNS && causes[cause].signs[i]; i++) {
            bool needs_shards = causes[cause].kind == SS_SHARDED_ACCESS;
            if (!strstr(message, causes[cause].signs[i]) || (needs_shards && !is_sharded))
                continue;
            finding->kind = causes[cause].kind;
            ss_advise(arena, cause, finding);
            return;
        }
}
