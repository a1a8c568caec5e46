/* The finding for ranks that raise. */
#include <string.h>

#include "common/findings/cause.h"
#include "common/findings/words.h"

static bool is_same_exception(const ss_exception *a, const ss_exception *b)
{
    return a->kind == b->kind && (a->message == b->message || ss_equal(a->message, b->message));
}

static const char *summarise(ss_arena *arena, const ss_ranks *ranks, const char *message)
{
    const char *what = message && *message ? message : "an exception";
    return ss_format(arena, "%s %s %.*s", ss_ranks_describe(arena, ranks),
                     ss_verb(ranks, "raises", "raise"), (int)strcspn(what, "\n"), what);
}

static const char *plain_cause(ss_arena *arena, const ss_plan *plan, const ss_op *raise,
                               const ss_ranks *ranks)
{
    const ss_stack *stack = &ss_origin_of(plan, raise)->stack;
    const ss_frame *frame = stack->count ? ss_user_frame(stack) : NULL;
    const char *place = frame ? ss_format(arena, "at %s:%u", frame->file, frame->line)
                              : ss_format(arena, "in %s", ss_call_purpose(arena, plan, raise));
    bool is_on_all = ss_ranks_size(ranks) == plan->machine.world_size;
    return ss_format(arena, "It is raised %s, and nothing catches it.%s", place,
                     is_on_all ? "" : " The launcher then stops the other ranks.");
}

ss_finding ss_exception_finding(ss_arena *arena, const ss_plan *plan, const ss_callers *raised)
{
    static const ss_finding_kind kinds[SS_EXCEPTION_KINDS] = {
        [SS_RAISES_OTHER] = SS_EXCEPTION,
        [SS_RAISES_SHARDED_ACCESS] = SS_SHARDED_ACCESS,
        [SS_RAISES_MIXED_TENSOR] = SS_MIXED_TENSOR,
        [SS_RAISES_INVALID_CONFIG] = SS_INVALID_CONFIG};
    const ss_caller *first = &raised->at[0];
    const ss_exception *exception = &plan->exceptions.at[first->op->exception];
    ss_finding finding = {.kind = kinds[exception->kind],
                          .action = (int32_t)first->op->section,
                          .summary = exception->summary,
                          .cause = exception->cause,
                          .symptom = exception->message,
                          .module = exception->module,
                          .stack = ss_origin_of(plan, first->op)->stack};
    SS_EACH (caller, *raised)
        if (is_same_exception(&plan->exceptions.at[caller->op->exception], exception))
            ss_ranks_merge(arena, &finding.ranks, &caller->ranks);
    if (!finding.summary)
        finding.summary = summarise(arena, &finding.ranks, exception->message);
    if (!finding.cause)
        finding.cause = plain_cause(arena, plan, first->op, &finding.ranks);
    if (plan->annotation && first->program->annotation->fault.kind == SS_FAULT_NOTHING_TRAINS)
        finding.no_fix = "Only you know which parameters should train.";
    return finding;
}
