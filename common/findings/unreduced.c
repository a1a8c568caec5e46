/* A gradient is its rank's own when it is made, and stays so through copies and calls, until a
 * reduction spans the rank's replicas. One pass over the program follows that. */
#include "common/findings/unreduced.h"

#include "common/findings/buffer_table.h"

typedef enum span { UNTESTED, SPANS, FALLS_SHORT } span;

typedef struct tracker {
    const ss_plan *plan;
    const ss_comm *replicas;
    uint32_t rank;
    ss_buffer_table allocs;
    bool *is_local; /* by buffer: some of it is a gradient of this replica alone */
    uint8_t *spans; /* by communicator */
} tracker;

static const ss_comm *replicas_of(const ss_plan *plan, uint32_t rank)
{
    SS_EACH (comm, plan->comms)
        if (comm->joins_replicas && comm->size > 1 && ss_comm_holds(comm, rank))
            return comm;
    return NULL;
}

static bool holds_replicas(const tracker *t, const ss_comm *comm)
{
    const uint32_t *replicas = ss_comm_members(t->replicas, t->rank);
    for (uint32_t i = 0; i < t->replicas->size; i++)
        if (!ss_comm_holds(comm, replicas[i]) ||
            ss_comm_instance(comm, replicas[i]) != ss_comm_instance(comm, t->rank))
            return false;
    return true;
}

/* Other calls than reductions bring other ranks' data, of which nothing is known. */
static bool stays_local(tracker *t, const ss_op *call)
{
    uint8_t *known = &t->spans[call->call.comm];
    if (!ss_reduces(call->call.type) || call->buffers[1] == SS_NONE ||
        !t->is_local[call->buffers[1]])
        return false;
    if (*known == UNTESTED)
        *known = holds_replicas(t, ss_comm_of(t->plan, call)) ? SPANS : FALLS_SHORT;
    return *known == FALLS_SHORT;
}

static void follow(tracker *t, const ss_op *op)
{
    int32_t target = op->buffers[0];
    int32_t source = op->buffers[1];
    if (op->kind == SS_OP_ALLOC)
        t->allocs[target] = op;
    if (op->kind == SS_OP_ALLOC || op->kind == SS_OP_ZERO)
        t->is_local[target] = false;
    else if (op->kind == SS_OP_GRADIENT)
        t->is_local[target] = true;
    else if (op->kind == SS_OP_COPY && source != SS_NONE)
        t->is_local[target] =
            t->is_local[source] || (t->is_local[target] && !ss_overwrites(t->allocs, op));
    else if (op->kind == SS_OP_CALL)
        t->is_local[target] = stays_local(t, op);
}

const ss_op *ss_find_unreduced_update(const ss_plan *plan, const ss_program *program)
{
    tracker t = {plan, replicas_of(plan, program->rank), program->rank};
    if (!t.replicas)
        return NULL;
    ss_arena *scratch = ss_arena_create();
    t.allocs = SS_NEW(scratch, const ss_op *, program->buffer_count);
    t.is_local = SS_NEW(scratch, bool, program->buffer_count);
    t.spans = SS_NEW(scratch, uint8_t, plan->comms.count);
    const ss_op *found = NULL;
    SS_EACH (op, program->ops) {
        if (op->kind == SS_OP_UPDATE && op->buffers[1] != SS_NONE && t.is_local[op->buffers[1]]) {
            found = op;
            break;
        }
        if (op->buffers[0] != SS_NONE)
            follow(&t, op);
    }
    ss_arena_free(scratch);
    return found;
}
