/* Matching collectives. Classes that share a group, however indirectly, form a team and make each
 * of that kind's collectives together. Calls pair up by order alone, as they do in NCCL. */
#include "common/base/size.h"
#include "common/exec/executor.h"

static uint32_t team_of(ss_walker *walkers, ss_group_kind kind, uint32_t class_index)
{
    while (walkers[class_index].team[kind] != class_index)
        class_index = walkers[class_index].team[kind];
    return class_index;
}

void ss_form_teams(ss_executor *x)
{
    const ss_plan *plan = x->plan;
    ss_walker *walkers = x->walkers.at;
    for (ss_group_kind kind = 0; kind < SS_GROUP_KINDS; kind++) {
        for (uint32_t i = 0; i < x->walkers.count; i++)
            walkers[i].team[kind] = i;
        for (uint32_t rank = 0; rank < plan->job->world_size && x->walkers.count > 1; rank++) {
            uint32_t first = ss_group_member(plan->groups[kind], rank, 0);
            uint32_t a = team_of(walkers, kind, plan->class_of[first]);
            uint32_t b = team_of(walkers, kind, plan->class_of[rank]);
            walkers[ss_max(a, b)].team[kind] = (uint32_t)ss_min(a, b);
        }
        for (uint32_t i = 0; i < x->walkers.count; i++)
            walkers[i].team[kind] = team_of(walkers, kind, i);
    }
}

static bool calls_in(const ss_walker *walker, ss_group_kind kind)
{
    return walker->waiting && walker->waiting->kind == SS_OP_COLLECTIVE &&
           walker->waiting->call.group == kind;
}

/* How two members' next steps in a group fail to fit. */
static ss_trouble compare(const ss_executor *x, ss_group_kind kind, const ss_walker *one,
                          const ss_walker *other)
{
    if (calls_in(one, kind) != calls_in(other, kind))
        return SS_TROUBLE_HANG;
    if (!calls_in(one, kind))
        return SS_TROUBLE_NONE;
    const ss_op *a = one->waiting;
    const ss_op *b = other->waiting;
    if (a->call.type != b->call.type || a->dtype != b->dtype ||
        a->call.numel_out != b->call.numel_out || a->call.uneven != b->call.uneven)
        return SS_TROUBLE_MISMATCH;
    const ss_job *job = x->plan->job;
    if (a->call.numel_in != b->call.numel_in && job->env.debug_detail &&
        ss_rule_holds(&job->releases, SS_TORCH_DETAIL_REJECTS_UNEVEN))
        return SS_TROUBLE_UNEVEN;
    bool mixes_steps = a->phase == SS_PHASE_BACKWARD && a->call.type != SS_ALL_GATHER &&
                       one->steps_taken != other->steps_taken;
    return a->call.signature != b->call.signature || mixes_steps ? SS_TROUBLE_CROSSED
                                                                 : SS_TROUBLE_NONE;
}

static const ss_walker *walker_of(const ss_executor *x, uint32_t rank)
{
    return &x->walkers.at[x->plan->class_of[rank]];
}

/* A rank of the team's first group that shows the trouble. */
static uint32_t troubled_rank(const ss_executor *x, const ss_walker *member, ss_group_kind kind,
                              ss_trouble trouble)
{
    for (uint32_t rank = 0; rank < x->plan->job->world_size; rank++) {
        const ss_walker *first = walker_of(x, ss_group_member(x->plan->groups[kind], rank, 0));
        if (first->team[kind] == member->team[kind] &&
            compare(x, kind, first, walker_of(x, rank)) == trouble)
            return rank;
    }
    return member->program->rank;
}

static void add_caller(ss_executor *x, ss_callers *callers, const ss_walker *walker, uint32_t rank)
{
    size_t i = 0;
    while (i < callers->count && callers->at[i].program != walker->program)
        i++;
    if (i == callers->count)
        SS_PUSH(x->arena, *callers,
                (ss_caller){
                    .program = walker->program, .op = walker->waiting, .arrival = walker->arrival});
    ss_ranks_add(x->arena, &callers->at[i].ranks, rank, rank);
}

/* Write down the group that holds `rank`. */
static ss_meeting describe(ss_executor *x, ss_group_kind kind, uint32_t rank, ss_trouble trouble)
{
    ss_meeting meeting = {.trouble = trouble, .group = kind, .action = UINT32_MAX};
    ss_group group = x->plan->groups[kind];
    for (uint32_t index = 0; index < group.size; index++) {
        uint32_t member = ss_group_member(group, rank, index);
        const ss_walker *walker = walker_of(x, member);
        bool calls = calls_in(walker, kind);
        add_caller(x, calls ? &meeting.callers : &meeting.absent, walker, member);
        if (calls) {
            meeting.seq = walker->seq[kind] + 1;
            meeting.action = (uint32_t)ss_min(meeting.action, walker->waiting->action);
        }
    }
    return meeting;
}

static void stall(ss_executor *x, const ss_team *team, const ss_meeting *meeting)
{
    if (!x->outcome->stall.trouble || meeting->action < x->outcome->stall.action)
        x->outcome->stall = *meeting;
    SS_EACH (walker, *team)
        (*walker)->halted = true;
}

static ss_trouble worst_trouble(const ss_executor *x, const ss_team *team, ss_group_kind kind)
{
    ss_trouble worst = SS_TROUBLE_NONE;
    SS_EACH (walker, *team) {
        ss_trouble trouble = compare(x, kind, team->at[0], *walker);
        if (trouble && (!worst || trouble < worst))
            worst = trouble;
    }
    return worst;
}

/* A crossing goes through in NCCL. But its data would not fit the payload's buffers, so a run
 * stops. */
static bool is_let_through(ss_executor *x, const ss_team *team, ss_group_kind kind)
{
    ss_trouble trouble = worst_trouble(x, team, kind);
    if (!trouble || (trouble == SS_TROUBLE_CROSSED && x->outcome->crossing.trouble && !x->run))
        return true;
    ss_meeting meeting = describe(x, kind, troubled_rank(x, team->at[0], kind, trouble), trouble);
    if (trouble != SS_TROUBLE_CROSSED || x->run || team->at[0]->waiting->call.checks_order) {
        stall(x, team, &meeting);
        return false;
    }
    x->outcome->crossing = meeting;
    return true;
}

static double stream_time(const ss_executor *x, const ss_walker *walker, uint8_t stream)
{
    return x->ops->clock(x->backend, walker->actors.at[0]->index, stream).now;
}

/* The watchdog counts from when the first member is ready. True if the collective ends in time. */
static bool issue_on_the_clock(ss_executor *x, const ss_team *team, ss_group_kind kind)
{
    const ss_walker *first = team->at[0];
    const ss_op *op = first->waiting;
    const ss_walker *earliest = first;
    const ss_walker *latest = first;
    SS_EACH (walker, *team) {
        (*walker)->arrival = stream_time(x, *walker, (*walker)->waiting->stream);
        earliest = (*walker)->arrival < earliest->arrival ? *walker : earliest;
        latest = (*walker)->arrival > latest->arrival ? *walker : latest;
    }
    ss_issue_collective(x, team);
    double end = stream_time(x, first, op->stream);
    if (end - earliest->arrival <= x->plan->job->cluster.timeout_seconds)
        return true;
    ss_meeting meeting = describe(x, kind, latest->program->rank, SS_TROUBLE_TIMEOUT);
    meeting.end = end;
    stall(x, team, &meeting);
    return false;
}

bool ss_try_collective(ss_executor *x, ss_walker *walker)
{
    ss_group_kind kind = walker->waiting->call.group;
    if (&x->walkers.at[walker->team[kind]] != walker)
        return false; /* its team's first class speaks for it */
    ss_team *team = &x->team;
    team->count = 0;
    SS_EACH (other, x->walkers) {
        if (other->team[kind] != walker->team[kind])
            continue;
        if (!calls_in(other, kind) || other->halted)
            return false;
        SS_PUSH(x->scratch, *team, other);
    }
    if (!team->count || !ss_executor_agree(x) || !is_let_through(x, team, kind))
        return false;
    if (x->run || !x->ops->clock)
        ss_issue_collective(x, team);
    else if (!issue_on_the_clock(x, team, kind))
        return false;
    /* A GPU would wait until the timeout for a member that failed to launch its side. */
    if (x->ops->is_hardware && !ss_executor_agree(x))
        return false;
    x->outcome->collectives++;
    SS_EACH (member, *team)
        ss_pass_collective(*member);
    return true;
}

void ss_pass_collective(ss_walker *walker)
{
    const ss_op *op = walker->waiting;
    walker->seq[op->call.group] += ss_numbers_taken(op);
    ss_order_advance(&walker->order, op);
    walker->waiting = NULL;
}

/* Waiting on a rank that raised or stalled is no hang of its own. Of several waits, the one with
 * the fewest absent members is nearest to the culprit. */
void ss_find_hang(ss_executor *x)
{
    SS_EACH (walker, x->walkers)
        if (walker->halted)
            return;
    uint32_t fewest = UINT32_MAX;
    bool seen[SS_GROUP_KINDS] = {0};
    SS_EACH (walker, x->walkers) {
        if (!walker->waiting || walker->waiting->kind != SS_OP_COLLECTIVE)
            continue;
        ss_group_kind kind = walker->waiting->call.group;
        if (seen[kind])
            continue;
        seen[kind] = true;
        ss_meeting meeting =
            describe(x, kind, troubled_rank(x, walker, kind, SS_TROUBLE_HANG), SS_TROUBLE_HANG);
        uint32_t absent = 0;
        SS_EACH (caller, meeting.absent)
            absent += ss_ranks_size(&caller->ranks);
        if (meeting.callers.count && absent && absent < fewest) {
            fewest = absent;
            x->outcome->stall = meeting;
        }
    }
}
