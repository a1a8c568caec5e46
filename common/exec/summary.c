#include "common/exec/summary.h"

#include <math.h>
#include <string.h>

#include "common/base/size.h"
#include "common/exec/clock.h"

/* Ranks that wait for each other take equally long, and rounding must not choose among them. */
#define SLOWER (1 + 1e-6)

static uint32_t oom_section(const ss_rank_state *played)
{
    return played->oom.failed.count ? played->oom.failed.at[0].op->section : UINT32_MAX;
}

static void summarise_oom(ss_executor *x)
{
    ss_oom *oom = &x->outcome->oom;
    uint32_t first = UINT32_MAX;
    SS_EACH (played, x->ranks) {
        if (oom_section(played) >= first)
            continue;
        first = oom_section(played);
        *oom = played->oom;
        oom->rank = played->rank;
    }
    SS_EACH (played, x->ranks)
        if (first != UINT32_MAX && oom_section(played) == first)
            ss_ranks_merge(x->arena, &oom->ranks, &played->c->plan_class->ranks);
}

/* On hardware each process knows only its own GPU. Operations travel as their places in the
 * program. */
static void share_oom(ss_executor *x)
{
    const ss_peers *peers = x->peers;
    uint32_t mine = oom_section(&x->ranks.at[0]);
    uint32_t *sections = SS_NEW(x->scratch, uint32_t, peers->count);
    peers->gather(&mine, sections, sizeof mine);
    uint32_t root = 0;
    for (uint32_t rank = 1; rank < peers->count; rank++)
        root = sections[rank] < sections[root] ? rank : root;
    if (sections[root] == UINT32_MAX)
        return;

    ss_oom oom = x->ranks.at[0].oom;
    const ss_failed_alloc *own = oom.failed.at;
    peers->broadcast(&oom, sizeof oom, root);
    const ss_op *ops = ss_plan_program(x->plan, root)->ops.at;
    oom.failed.at = SS_NEW(x->arena, ss_failed_alloc, oom.failed.count);
    for (size_t i = 0; i < oom.failed.count; i++) {
        uint64_t failed[2] = {0};
        if (peers->index == root) {
            failed[0] = (uint64_t)(own[i].op - ops);
            failed[1] = own[i].bytes;
        }
        peers->broadcast(failed, sizeof failed, root);
        oom.failed.at[i] = (ss_failed_alloc){&ops[failed[0]], failed[1]};
    }
    oom.rank = root;
    for (uint32_t rank = root; rank < peers->count; rank++)
        if (sections[rank] == sections[root])
            ss_ranks_add(x->arena, &oom.ranks, rank, rank);
    x->outcome->oom = oom;
}

static void summarise_exceptions(ss_executor *x)
{
    ss_callers *raised = &x->outcome->raised;
    uint32_t first = UINT32_MAX;
    SS_EACH (c, x->classes)
        if (c->raise)
            first = (uint32_t)ss_min(first, c->raise->section);
    SS_EACH (c, x->classes) {
        if (!c->raise || c->raise->section != first)
            continue;
        size_t i = 0;
        while (i < raised->count && raised->at[i].op != c->raise)
            i++;
        if (i == raised->count)
            SS_PUSH(x->arena, *raised,
                    (ss_caller){.program = c->plan_class->program, .op = c->raise});
        ss_ranks_merge(x->arena, &raised->at[i].ranks, &c->plan_class->ranks);
    }
}

static void add_host_peak(ss_host_memory *total, const ss_rank_state *rank, size_t section)
{
    if (section >= rank->host_peaks.count)
        return;
    const ss_host_memory *peak = &rank->host_peaks.at[section];
    total->bytes = ss_add(total->bytes, peak->bytes);
    for (int use = 0; use < SS_USE_COUNT; use++)
        total->by_use[use] = ss_add(total->by_use[use], peak->by_use[use]);
}

/* A node's processes are taken to reach their peaks of a section together. */
static void add_up_node(ss_executor *x, uint32_t node)
{
    uint32_t per_node = x->plan->machine.ranks_per_node;
    const uint32_t *classes = &x->plan->class_of[(size_t)node * per_node];
    for (size_t section = 0; section < x->sections.count; section++) {
        ss_host_memory total = {0};
        for (uint32_t i = 0; i < per_node; i++)
            add_host_peak(&total, &x->ranks.at[classes[i]], section);
        ss_section_memory *record = &x->sections.at[section];
        if (total.bytes <= record->host_peak)
            continue;
        record->host_peak = total.bytes;
        record->host_node = node;
        memcpy(record->host_by_use, total.by_use, sizeof total.by_use);
    }
}

static void summarise_hosts(ss_executor *x)
{
    const ss_cluster *cluster = &x->plan->machine.cluster;
    size_t per_node = x->plan->machine.ranks_per_node;
    for (uint32_t node = 0; node < cluster->nodes; node++) {
        const uint32_t *classes = &x->plan->class_of[node * per_node];
        if (!node || memcmp(classes, classes - per_node, per_node * sizeof *classes) != 0)
            add_up_node(x, node);
    }
    for (size_t section = x->sections.count; section-- > 0;) {
        uint64_t peak = x->sections.at[section].host_peak;
        x->outcome->host_peak = ss_max(x->outcome->host_peak, peak);
        if (cluster->host_memory && peak > cluster->host_memory)
            x->outcome->host_oom_at = (int32_t)section;
    }
}

static void summarise_devices(ss_executor *x)
{
    ss_outcome *outcome = x->outcome;
    outcome->step.seconds = NAN;
    SS_EACH (played, x->ranks) {
        const ss_clock *clock = played->c->clock;
        if (clock &&
            (isnan(outcome->step.seconds) || clock->step.seconds > outcome->step.seconds * SLOWER))
            outcome->step = clock->step;
        for (uint32_t i = 0; i < x->plan->machine.cluster.gpus_per_rank; i++) {
            const ss_allocator_stats *stats = ss_allocator_statistics(played->devices[i].allocator);
            if (stats->peak_allocated > outcome->peak_allocated)
                outcome->peak_rank = played->rank;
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
    SS_EXTEND(x->arena, x->sections, x->plan->sections.count);
    x->outcome->sections = x->sections.at;
    summarise_devices(x);
    summarise_exceptions(x);
    if (x->is_hardware)
        share_oom(x);
    else
        summarise_oom(x);
    if (!x->run)
        summarise_hosts(x);
}
