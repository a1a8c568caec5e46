/* A plan's tables grow in whichever order the ranks run. For a file, they are numbered afresh, in
 * the order in which the programs use them. */
#include "launch/coordinator/rehearsal.h"

/* `numbers` holds each entry's new number plus one, or 0. True if the entry is new. */
static bool renumber(uint32_t *numbers, uint32_t *number, size_t next)
{
    bool is_new = !numbers[*number];
    if (is_new)
        numbers[*number] = next + 1;
    *number = numbers[*number] - 1;
    return is_new;
}

ss_plan *ss_ordered_plan(ss_arena *arena, const ss_plan *plan)
{
    ss_plan *copy = SS_NEW(arena, ss_plan, 1);
    uint32_t *origins = SS_NEW(arena, uint32_t, plan->origins.count);
    uint32_t *comms = SS_NEW(arena, uint32_t, plan->comms.count);
    *copy = (ss_plan){.title = plan->title,
                      .machine = plan->machine,
                      .runtime = plan->runtime,
                      .streams = plan->streams,
                      .sections = plan->sections,
                      .exceptions = plan->exceptions};
    renumber(origins, &(uint32_t){0}, 0);
    SS_PUSH(arena, copy->origins, plan->origins.at[0]);
    SS_EACH (program, plan->programs) {
        ss_program own = *program;
        own.ops.at = SS_NEW(arena, ss_op, own.ops.count);
        for (size_t i = 0; i < own.ops.count; i++) {
            const ss_op *old = &program->ops.at[i];
            ss_op *op = &own.ops.at[i];
            *op = *old;
            if (renumber(origins, &op->origin, copy->origins.count))
                SS_PUSH(arena, copy->origins, *ss_origin_of(plan, old));
            if (op->kind != SS_OP_CALL)
                continue;
            uint32_t comm = op->call.comm;
            if (renumber(comms, &comm, copy->comms.count))
                SS_PUSH(arena, copy->comms, *ss_comm_of(plan, old));
            op->call.comm = comm;
        }
        SS_PUSH(arena, copy->programs, own);
    }
    return copy;
}
