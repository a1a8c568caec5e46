#include "common/planner/advice.h"

#include "common/base/text.h"

static ss_remedy *latest(ss_advice *advice)
{
    SS_INVARIANT(advice->remedies.count);
    return &advice->remedies.at[advice->remedies.count - 1];
}

void ss_offer(ss_advice *advice, const char *idea, const char *format, ...)
{
    ss_text title = {.arena = advice->arena};
    va_list arguments;
    va_start(arguments, format);
    ss_text_vprintf(&title, format, arguments);
    va_end(arguments);
    SS_PUSH(advice->arena, advice->remedies,
            (ss_remedy){.idea = idea, .title = ss_text_string(&title)});
}

void ss_set(ss_advice *advice, const char *key, const char *format, ...)
{
    ss_text value = {.arena = advice->arena};
    ss_remedy *remedy = latest(advice);
    va_list arguments;
    va_start(arguments, format);
    ss_text_vprintf(&value, format, arguments);
    va_end(arguments);
    SS_PUSH(advice->arena, remedy->set, (ss_override){key, ss_text_string(&value)});
}

void ss_set_in_action(ss_advice *advice, size_t number, const char *option, const char *value)
{
    const char *name = ss_action_name(advice->job->program.at[number - 1].kind);
    ss_set(advice, ss_format(advice->arena, "program.%zu.%s.%s", number, name, option), "%s",
           value);
}

void ss_mark_last_resort(ss_advice *advice)
{
    latest(advice)->is_last_resort = true;
}

void ss_offer_release(ss_advice *advice, ss_rule rule, bool wanted, const char *reason)
{
    const ss_releases *releases = &advice->job->releases;
    const char *release = ss_torch_release_where(releases, rule, wanted);
    if (!release || ss_rule_holds(releases, rule) == wanted)
        return;
    ss_offer(advice, "release", "upgrade to torch %s, which %s", release, reason);
    ss_set(advice, "torch", "%s", release);
}
