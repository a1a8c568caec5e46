/* A rank's program in the plan, which is kept only if a file needs it. */
#include "launch/coordinator/coordinator.h"

ss_op ss_operation(const ss_rank *rank, ss_op_kind kind, uint32_t origin)
{
    return (ss_op){.kind = kind,
                   .origin = origin,
                   .section = rank->end->section,
                   .buffers = {SS_NONE, SS_NONE, SS_NONE, SS_NONE}};
}

void ss_program_keep(ss_coordinator *c, const ss_rank *rank, const ss_op *op)
{
    if (c->options->keeps_programs)
        SS_PUSH(c->arena, c->plan->programs.at[rank->number].ops, *op);
}

/* How a rank failed, where the calls and allocations of its program do not show it. */
static const char *last_words(const ss_coordinator *c, const ss_rank_end *end)
{
    if (end->fate == SS_FATE_RAISED)
        return end->oom && end->oom->only_warns
                   ? NULL
                   : ss_format(c->arena, "%s: %s", end->type, end->message);
    if (end->fate == SS_FATE_SHARES_GPU)
        return "DistBackendError: Duplicate GPU detected";
    if (ss_has_failed(end))
        return "ChildFailedError: the rank's process failed";
    bool never_returns = end->fate == SS_FATE_IN_COMM_INIT || end->fate == SS_FATE_IN_HOST_WAIT;
    return never_returns && c->rehearsal->is_stuck ? "DistError: the other ranks never came" : NULL;
}

void ss_program_end(ss_coordinator *c, const ss_rank *rank)
{
    ss_program *program = &c->plan->programs.at[rank->number];
    const char *message = last_words(c, rank->end);
    if (rank->is_in_group && program->ops.count)
        program->ops.at[program->ops.count - 1].call.grouped = false;
    if (!message)
        return;
    ss_op op = ss_operation(rank, SS_OP_RAISE, rank->end->origin);
    op.exception = c->plan->exceptions.count;
    SS_PUSH(c->arena, c->plan->exceptions, (ss_exception){.message = message});
    ss_program_keep(c, rank, &op);
}
