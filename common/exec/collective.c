/* Handing a matched collective to the backend, with its payload. */
#include "common/payload/checks.h"
#include "common/payload/payload.h"

static int32_t whole_buffer(const ss_op *op)
{
    return op->buffers[op->call.type == SS_REDUCE_SCATTER ? 1 : 0];
}

/* Say what data moves; hardware also moves what carries no payload, at its true size. True if each
 * group moves only its own part of that. */
static bool size_transfer(ss_executor *x, ss_walker *walker, ss_transfer *transfer)
{
    const ss_op *op = transfer->op;
    if (!x->run || whole_buffer(op) == SS_NONE)
        return false;
    const ss_op *alloc = walker->allocs[whole_buffer(op)];
    transfer->dtype = alloc->dtype;
    if (alloc->alloc.is_total) {
        transfer->count = 1;
    } else if (alloc->alloc.layout != SS_NONE) {
        const ss_placement *placement = ss_placement_of(x, walker, alloc->alloc.layout);
        bool is_cut = op->call.type == SS_ALL_GATHER || op->call.type == SS_REDUCE_SCATTER;
        transfer->count = ss_placed_count(placement, SS_WHOLE);
        bool by_part = !is_cut && !alloc->alloc.whole && placement->layout->parts > 1;
        transfer->offsets = !placement->is_even && (is_cut || by_part) ? placement->offsets : NULL;
        return by_part;
    } else if (x->ops->is_hardware) {
        transfer->count = op->call.numel_out;
    }
    return false;
}

/* The bytes that cross from one rank to another in all the team's groups, as a ring would send
 * them. */
static uint64_t bytes_moved(const ss_executor *x, const ss_team *team, const ss_transfer *transfer,
                            bool by_part)
{
    uint64_t ranks = 0;
    SS_EACH (walker, *team)
        ranks += ss_ranks_size(&(*walker)->program->ranks);
    if (x->run->unchecked) /* the team is then this process's class alone */
        ranks = x->plan->job->world_size;
    uint64_t size = x->plan->groups[transfer->op->call.group].size;
    uint64_t bytes =
        transfer->count * ss_dtype_bytes(transfer->dtype) * (size - 1) * (ranks / size);
    if (by_part)
        bytes /= x->plan->groups[SS_GROUP_SHARD].size;
    return transfer->op->call.type == SS_ALL_REDUCE ? 2 * bytes : bytes;
}

static ss_member make_member(ss_actor *actor, const ss_transfer *transfer)
{
    const ss_op *op = actor->walker->waiting;
    ss_member member = {.actor = actor->index, .op = op};
    if (!transfer->count)
        return member;
    member.output = actor->buffers[op->buffers[0]].data;
    member.input = actor->buffers[op->buffers[1]].data;
    if (op->call.type == SS_ALL_GATHER && op->buffers[0] == op->buffers[1] && member.output) {
        ss_group group = actor->executor->plan->groups[op->call.group];
        uint64_t offset = ss_part_offset(transfer, group.size, ss_group_index(group, actor->rank));
        member.input = (char *)member.output + offset * ss_dtype_bytes(transfer->dtype);
    }
    return member;
}

static void issue(ss_executor *x, ss_transfer transfer)
{
    transfer.members = x->members.at;
    transfer.member_count = (uint32_t)x->members.count;
    if (transfer.member_count)
        SS_ISSUE(x, x->ops->collective(x->backend, &transfer, x->err));
}

static bool is_in_team(const ss_actor *actor, const ss_team *team)
{
    ss_group_kind kind = team->at[0]->waiting->call.group;
    return actor->walker->team[kind] == team->at[0]->team[kind];
}

/* Each replica group reduces its own part of the layout, and the parts may differ in size. */
static void issue_by_part(ss_executor *x, const ss_team *team, const ss_transfer *whole)
{
    ss_group shards = x->plan->groups[SS_GROUP_SHARD];
    for (uint32_t part = 0; part < shards.size; part++) {
        ss_transfer transfer = *whole;
        transfer.offsets = NULL;
        transfer.count =
            ss_part_offset(whole, shards.size, part + 1) - ss_part_offset(whole, shards.size, part);
        x->members.count = 0;
        SS_EACH (actor, x->actors)
            if (is_in_team(actor, team) && ss_group_index(shards, actor->rank) == part)
                SS_PUSH(x->scratch, x->members, make_member(actor, &transfer));
        issue(x, transfer);
    }
}

static void issue_at_once(ss_executor *x, const ss_team *team, const ss_transfer *transfer)
{
    x->members.count = 0;
    SS_EACH (actor, x->actors)
        if (is_in_team(actor, team))
            SS_PUSH(x->scratch, x->members, make_member(actor, transfer));
    issue(x, *transfer);
}

/* NCCL runs a group's collectives one after another, whatever streams they are on. */
static void order_in_group(ss_executor *x, const ss_team *team, bool before)
{
    SS_EACH (walker, *team) {
        const ss_op *op = (*walker)->waiting;
        uint32_t event = x->group_events + op->call.group;
        SS_EACH (actor, (*walker)->actors) {
            if (before)
                SS_ISSUE(x, x->ops->wait(x->backend, (*actor)->index, op->stream, event, x->err));
            else
                SS_ISSUE(x, x->ops->record(x->backend, (*actor)->index, op->stream, event, x->err));
            if (op->call.type == SS_ALL_GATHER && x->run)
                ss_check_gather(*actor, op, before);
        }
    }
}

void ss_issue_collective(ss_executor *x, const ss_team *team)
{
    ss_walker *first = team->at[0];
    ss_transfer transfer = {.op = first->waiting,
                            .seq = first->seq[first->waiting->call.group] + 1};
    bool by_part = size_transfer(x, first, &transfer);
    if (x->run)
        x->outcome->payload->bytes_moved += bytes_moved(x, team, &transfer, by_part);
    order_in_group(x, team, true);
    if (by_part)
        issue_by_part(x, team, &transfer);
    else
        issue_at_once(x, team, &transfer);
    order_in_group(x, team, false);
}
