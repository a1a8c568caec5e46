#include "common/exec/failure.h"

#include "common/base/size.h"

typedef struct caller_list {
    ss_callers *callers;
    const ss_queued **calls; /* by caller */
} caller_list;

/* Classes that share a program are told apart only where it shows. */
static void add_caller(const ss_executor *x, caller_list *list, uint32_t rank,
                       const ss_queued *call)
{
    const ss_program *program = ss_plan_program(x->plan, rank);
    double arrival = call ? call->first->arrival : 0;
    size_t i = list->callers->count;
    while (i--) {
        const ss_caller *caller = &list->callers->at[i];
        bool is_same =
            list->calls[i] && call ? list->calls[i]->op == call->op : list->calls[i] == call;
        if (caller->program == program && is_same && caller->arrival == arrival)
            break;
    }
    if (i == SIZE_MAX) {
        i = list->callers->count;
        list->calls[i] = call;
        SS_PUSH(x->arena, *list->callers,
                (ss_caller){.program = program,
                            .op = ss_lasting_op(x, call ? call->op : NULL),
                            .arrival = arrival});
    }
    ss_ranks_add(x->arena, &list->callers->at[i].ranks, rank, rank);
}

/* What an absent member waits in: the call that holds it up, or else any that it was left in. */
static const ss_queued *call_elsewhere(const ss_executor *x, ss_waiter waiter, uint32_t index,
                                       uint32_t rank)
{
    const ss_queue *q = ss_class_of(x, rank)->queue;
    const ss_queued *holdup = ss_holdup(x, waiter, index);
    if (holdup || !q->blocked.count)
        return holdup;
    return ss_first_unended(ss_queue_blocker(q, q->blocked.at[0]));
}

ss_collective_failure ss_describe_failure(const ss_executor *x, ss_waiter waiter,
                                          ss_match_status status)
{
    ss_collective_failure failure = {.status = status,
                                     .comm = waiter.call->op->call.comm,
                                     .seq = waiter.call->seq,
                                     .section = UINT32_MAX,
                                     .chain.cycle_start = SS_NONE};
    ss_members members = ss_members_of(x, waiter);
    ss_arena *scratch = ss_arena_create();
    caller_list callers = {&failure.callers, SS_NEW(scratch, const ss_queued *, members.count)};
    caller_list absent = {&failure.absent, SS_NEW(scratch, const ss_queued *, members.count)};
    for (uint32_t index = 0; index < members.count; index++) {
        uint32_t rank = ss_member_at(&members, index);
        const ss_queued *side = ss_started_side(x, waiter, index);
        if (side)
            failure.section = (uint32_t)ss_min(failure.section, side->op->section);
        add_caller(x, side ? &callers : &absent, rank,
                   side ? side : call_elsewhere(x, waiter, index, rank));
    }
    ss_arena_free(scratch);
    return failure;
}

static bool precedes(const ss_collective_failure *a, const ss_collective_failure *b)
{
    uint32_t a_rank = a->callers.at[0].ranks.at[0].first;
    uint32_t b_rank = b->callers.at[0].ranks.at[0].first;
    if (a->section != b->section)
        return a->section < b->section;
    return a->comm == b->comm && a->seq != b->seq ? a->seq < b->seq : a_rank < b_rank;
}

void ss_keep_earlier_failure(ss_collective_failure *kept, const ss_collective_failure *found)
{
    if (!kept->status || precedes(found, kept))
        *kept = *found;
}
