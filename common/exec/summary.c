/* Gathering the actors' figures into the outcome. */
#include <math.h>
#include <string.h>

#include "common/base/size.h"
#include "common/exec/executor.h"
#include "common/exec/measured.h"

static uint32_t shortage_action(const ss_actor *actor)
{
    return actor->shortage.refused.count ? actor->shortage.refused.at[0].op->action : UINT32_MAX;
}

static void summarise_shortage(ss_executor *x)
{
    ss_shortage *shortage = &x->outcome->shortage;
    uint32_t first = UINT32_MAX;
    SS_EACH (actor, x->actors) {
        if (shortage_action(actor) >= first)
            continue;
        first = shortage_action(actor);
        *shortage = actor->shortage;
        shortage->rank = actor->rank;
    }
    SS_EACH (actor, x->actors)
        if (first != UINT32_MAX && shortage_action(actor) == first)
            ss_ranks_merge(x->arena, &shortage->ranks, &actor->walker->program->ranks);
}

/* On hardware each process knows only its own GPU. Operations travel as their places in the
 * program. */
static void share_shortage(ss_executor *x)
{
    const ss_peers *peers = x->peers;
    uint32_t mine = shortage_action(&x->actors.at[0]);
    uint32_t *actions = SS_NEW(x->scratch, uint32_t, peers->count);
    peers->gather(&mine, actions, sizeof mine);
    uint32_t root = 0;
    for (uint32_t rank = 1; rank < peers->count; rank++)
        root = actions[rank] < actions[root] ? rank : root;
    if (actions[root] == UINT32_MAX)
        return;

    ss_shortage shortage = x->actors.at[0].shortage;
    const ss_refusal *own = shortage.refused.at;
    peers->broadcast(&shortage, sizeof shortage, root);
    const ss_op *ops = ss_plan_program(x->plan, root)->ops.at;
    shortage.refused.at = SS_NEW(x->arena, ss_refusal, shortage.refused.count);
    for (size_t i = 0; i < shortage.refused.count; i++) {
        uint64_t refusal[2] = {0};
        if (peers->index == root) {
            refusal[0] = (uint64_t)(own[i].op - ops);
            refusal[1] = own[i].bytes;
        }
        peers->broadcast(refusal, sizeof refusal, root);
        shortage.refused.at[i] = (ss_refusal){&ops[refusal[0]], refusal[1]};
    }
    shortage.rank = root;
    for (uint32_t rank = root; rank < peers->count; rank++)
        if (actions[rank] == actions[root])
            ss_ranks_add(x->arena, &shortage.ranks, rank, rank);
    x->outcome->shortage = shortage;
}

/* A walker has raised if it halted on the last operation of a program that has a fault. */
static const ss_op *raised_op(const ss_walker *walker)
{
    const ss_program *program = walker->program;
    bool at_end = walker->cursor.next == program->ops.count;
    return walker->halted && program->fault.kind && at_end
               ? &program->ops.at[program->ops.count - 1]
               : NULL;
}

static void summarise_exceptions(ss_executor *x)
{
    uint32_t first = UINT32_MAX;
    SS_EACH (walker, x->walkers)
        if (raised_op(walker))
            first = (uint32_t)ss_min(first, raised_op(walker)->action);
    SS_EACH (walker, x->walkers)
        if (raised_op(walker) && raised_op(walker)->action == first)
            SS_PUSH(x->arena, x->outcome->raised,
                    (ss_caller){.ranks = walker->program->ranks,
                                .program = walker->program,
                                .op = raised_op(walker)});
}

/* A node's processes are taken to reach their peaks of an action together. */
static void add_up_node(ss_executor *x, uint32_t node)
{
    const ss_job *job = x->plan->job;
    const uint32_t *classes = &x->plan->class_of[(size_t)node * job->ranks_per_node];
    for (size_t action = 0; action <= job->program.count; action++) {
        ss_host_memory total = {0};
        for (uint32_t i = 0; i < job->ranks_per_node; i++) {
            const ss_host_memory *peak = &x->actors.at[classes[i]].host_peaks[action];
            total.bytes = ss_add(total.bytes, peak->bytes);
            for (int use = 0; use < SS_USE_COUNT; use++)
                total.by_use[use] = ss_add(total.by_use[use], peak->by_use[use]);
        }
        ss_action_memory *record = &x->outcome->actions[action];
        if (total.bytes <= record->host_peak)
            continue;
        record->host_peak = total.bytes;
        record->host_node = node;
        memcpy(record->host_by_use, total.by_use, sizeof total.by_use);
    }
}

static void summarise_hosts(ss_executor *x)
{
    const ss_job *job = x->plan->job;
    size_t per_node = job->ranks_per_node;
    for (uint32_t node = 0; node < job->cluster.nodes; node++) {
        const uint32_t *classes = &x->plan->class_of[node * per_node];
        if (!node || memcmp(classes, classes - per_node, per_node * sizeof *classes) != 0)
            add_up_node(x, node);
    }
    for (size_t action = job->program.count + 1; action-- > 0;) {
        uint64_t peak = x->outcome->actions[action].host_peak;
        x->outcome->host_peak = ss_max(x->outcome->host_peak, peak);
        if (job->cluster.host_memory && peak > job->cluster.host_memory)
            x->outcome->host_short_at = (int32_t)action;
    }
}

static void summarise_devices(ss_executor *x)
{
    ss_outcome *outcome = x->outcome;
    outcome->step.seconds = NAN;
    SS_EACH (actor, x->actors) {
        if (isnan(outcome->step.seconds) || actor->step.seconds > outcome->step.seconds)
            outcome->step = actor->step;
        for (uint32_t i = 0; i < x->plan->job->cluster.gpus_per_rank; i++) {
            const ss_allocator_stats *stats = ss_allocator_statistics(actor->devices[i].allocator);
            if (stats->peak_allocated > outcome->peak_allocated)
                outcome->peak_rank = actor->rank;
            outcome->peak_allocated = ss_max(outcome->peak_allocated, stats->peak_allocated);
            outcome->peak_reserved = ss_max(outcome->peak_reserved, stats->peak_reserved);
            outcome->retries = ss_max(outcome->retries, stats->retries);
        }
    }
    x->peers->max(&outcome->peak_allocated, 1);
    x->peers->max(&outcome->peak_reserved, 1);
}

void ss_summarise(ss_executor *x)
{
    summarise_devices(x);
    summarise_exceptions(x);
    if (x->ops->is_hardware)
        share_shortage(x);
    else
        summarise_shortage(x);
    if (!x->run)
        summarise_hosts(x);
}

void ss_summarise_measured(ss_executor *x)
{
    x->outcome->measured->peak_allocated = x->outcome->peak_allocated;
    x->outcome->measured->peak_reserved = x->outcome->peak_reserved;
}
