#include "common/findings/wait_chain.h"

#include "common/base/indices.h"
#include "common/findings/words.h"

#define COMMS_SHOWN 4

const char *ss_call_number(ss_arena *arena, const ss_plan *plan, const ss_op *call, uint64_t seq)
{
    ss_collective type = call->call.type;
    return ss_format(arena, "%s %ju of the %s group",
                     ss_is_p2p(type) ? ss_collective_name(type) : "collective", (uintmax_t)seq,
                     ss_comm_of(plan, call)->name);
}

static ss_wait_report report_wait(ss_arena *arena, const ss_plan *plan, const ss_wait_edge *wait)
{
    const ss_op *call = wait->call;
    ss_wait_report report = {.rank = wait->rank,
                             .awaited = wait->awaited,
                             .op = ss_collective_name(call->call.type),
                             .comm = ss_comm_of(plan, call)->name,
                             .seq = wait->seq,
                             .purpose = ss_call_purpose(arena, plan, call),
                             .stack = ss_origin_of(plan, call)->stack};
    report.text =
        ss_format(arena, "rank %u waits for rank %u in %s #%ju of the %s group, for %s", wait->rank,
                  wait->awaited, report.op, (uintmax_t)wait->seq, report.comm, report.purpose);
    return report;
}

static const char *how_it_ends(const ss_plan *plan, uint32_t rank)
{
    SS_EACH (op, ss_plan_program(plan, rank)->ops)
        if (op->kind == SS_OP_RAISE)
            return "raises an exception";
    return "ends";
}

/* The same wait, made by another rank of the class. Classes are alike in their peers too. */
static ss_wait_edge same_wait_of(const ss_plan *plan, ss_wait_edge wait, uint32_t rank)
{
    if (rank == wait.rank)
        return wait;
    const ss_comm *comm = ss_comm_of(plan, wait.call);
    const uint32_t *members = ss_comm_members(comm, rank);
    uint32_t index = ss_is_p2p(wait.call->call.type) ? wait.call->call.peer : 0;
    while (index + 1 < comm->size && plan->class_of[members[index]] != plan->class_of[wait.awaited])
        index++;
    return (ss_wait_edge){rank, members[index], wait.call, wait.seq};
}

ss_wait_chain ss_close_on_a_rank(ss_arena *arena, const ss_plan *plan, const ss_wait_chain *chain)
{
    if (!chain->waits.count || chain->cycle_start == SS_NONE)
        return *chain;
    ss_wait_chain closed = {0};
    int32_t *lap_of = ss_no_indices(arena, plan->machine.world_size); /* where a rank starts one */
    for (int32_t i = 0; i < chain->cycle_start; i++)
        SS_PUSH(arena, closed.waits, chain->waits.at[i]);
    uint32_t rank = chain->waits.at[chain->cycle_start].rank;
    while (lap_of[rank] == SS_NONE) {
        lap_of[rank] = (int32_t)closed.waits.count;
        for (size_t i = (size_t)chain->cycle_start; i < chain->waits.count; i++) {
            ss_wait_edge wait = same_wait_of(plan, chain->waits.at[i], rank);
            SS_PUSH(arena, closed.waits, wait);
            rank = wait.awaited;
        }
    }
    closed.cycle_start = lap_of[rank];
    return closed;
}

void ss_report_wait_chain(ss_arena *arena, const ss_plan *plan, const ss_wait_chain *chain,
                          ss_finding *finding)
{
    if (!chain->waits.count)
        return;
    SS_EACH (wait, chain->waits)
        SS_PUSH(arena, finding->chain, report_wait(arena, plan, wait));
    uint32_t last = chain->waits.at[chain->waits.count - 1].awaited;
    finding->is_cycle = chain->cycle_start != SS_NONE;
    if (!finding->is_cycle) {
        finding->chain_end =
            ss_format(arena, "rank %u %s without making that call", last, how_it_ends(plan, last));
        return;
    }
    const ss_wait_report *start = &finding->chain.at[chain->cycle_start];
    finding->chain_end =
        ss_format(arena, "rank %u is held up by %s #%ju of the %s group, which closes the cycle",
                  last, start->op, (uintmax_t)start->seq, start->comm);
}

static const char *dead_end_cause(ss_arena *arena, const ss_plan *plan, const ss_wait_chain *chain)
{
    const ss_wait_edge *last = &chain->waits.at[chain->waits.count - 1];
    ss_collective type = last->call->call.type;
    const char *lack = "makes fewer calls on that group than";
    if (ss_is_p2p(type))
        lack = type == SS_SEND ? "has no recv left for" : "has no send left for";
    return ss_format(arena, "Rank %u is in %s, for %s. Rank %u %s rank %u, and %s.%s", last->rank,
                     ss_call_number(arena, plan, last->call, last->seq),
                     ss_call_purpose(arena, plan, last->call), last->awaited, lack, last->rank,
                     how_it_ends(plan, last->awaited),
                     chain->waits.count > 1 ? " The other waits follow from that one." : "");
}

static const char *cycle_cause(ss_arena *arena, const ss_plan *plan, const ss_wait_chain *chain)
{
    ss_strings comms = {0};
    ss_ranks ranks = {0};
    size_t length = chain->waits.count - (size_t)chain->cycle_start;
    size_t sends = 0;
    size_t receives = 0;
    for (size_t i = (size_t)chain->cycle_start; i < chain->waits.count; i++) {
        const ss_wait_edge *wait = &chain->waits.at[i];
        ss_strings_add_once(arena, &comms, ss_comm_of(plan, wait->call)->name);
        ss_ranks_add(arena, &ranks, wait->rank, wait->rank);
        sends += wait->call->call.type == SS_SEND;
        receives += wait->call->call.type == SS_RECV;
    }
    const char *who = ss_ranks_describe(arena, &ranks);
    if (sends == length || receives == length)
        return ss_format(arena,
                         "On %s a %s comes first, and blocks the %s that the next rank waits for. "
                         "Put both in one group, as batch_isend_irecv does, or swap them on every "
                         "other rank.",
                         who, sends ? "send" : "recv", sends ? "recv" : "send");
    return ss_format(arena,
                     "The calls of %s on the %s group%s come in orders that contradict each other. "
                     "A call blocks its stream, and whatever waits for that stream, until all its "
                     "members have made it, so every rank must keep one order.",
                     who, ss_enumerate(arena, &comms, COMMS_SHOWN), comms.count > 1 ? "s" : "");
}

const char *ss_hang_cause(ss_arena *arena, const ss_plan *plan, const ss_wait_chain *chain)
{
    if (!chain->waits.count)
        return "A call ends only once every member of its group has made it.";
    return chain->cycle_start == SS_NONE ? dead_end_cause(arena, plan, chain)
                                         : cycle_cause(arena, plan, chain);
}
