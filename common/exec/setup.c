#include "common/exec/setup.h"

#include <math.h>

#include "common/base/size.h"
#include "common/exec/hang.h"
#include "common/exec/loops.h"
#include "common/exec/memory.h"
#include "common/exec/observer.h"

static ss_executor *new_executor(ss_arena *arena, const ss_plan *plan, const ss_observer *observer,
                                 ss_error *err)
{
    static const ss_observer none;
    ss_arena *scratch = ss_arena_create();
    ss_executor *x = SS_NEW(scratch, ss_executor, 1);
    *x = (ss_executor){.arena = arena,
                       .scratch = scratch,
                       .plan = plan,
                       .peers = ss_peers_alone(),
                       .observer = observer ? observer : &none,
                       .outcome = SS_NEW(arena, ss_outcome, 1),
                       .err = err};
    x->outcome->host_oom_at = SS_NONE;
    return x;
}

static ss_clock *new_clock(ss_executor *x, uint32_t rank)
{
    ss_clock *clock = SS_NEW(x->scratch, ss_clock, 1);
    *clock = (ss_clock){.timing = x->timing, .rank = rank, .step.seconds = NAN};
    return clock;
}

static void add_classes(ss_executor *x)
{
    SS_EXTEND(x->scratch, x->classes, x->plan->classes.count);
    for (uint32_t i = 0; i < x->classes.count; i++) {
        const ss_class *own = &x->plan->classes.at[i];
        ss_class_state *c = &x->classes.at[i];
        *c = (ss_class_state){.executor = x,
                              .index = i,
                              .plan_class = own,
                              .cursor.program = own->program,
                              .is_profiled =
                                  ss_ranks_overlap(&own->ranks, &x->plan->runtime.profiled),
                              .order.arena = x->scratch,
                              .queue = SS_NEW(x->scratch, ss_queue, 1),
                              .clock = x->timing ? new_clock(x, own->rank) : NULL};
        *c->queue = (ss_queue){
            .arena = x->scratch, .plan = x->plan, .clock = c->clock, .copies_ops = x->is_live};
        x->comm_events = (uint32_t)ss_max(x->comm_events, own->program->event_count);
    }
}

static void add_rank(ss_executor *x, uint32_t rank)
{
    uint32_t local = (uint32_t)x->ranks.count;
    SS_PUSH(
        x->scratch, x->ranks,
        (ss_rank_state){.executor = x, .c = ss_class_of(x, rank), .local = local, .rank = rank});
}

static void assign_ranks(ss_executor *x)
{
    uint32_t world_size = x->plan->machine.world_size;
    add_classes(x);
    for (uint32_t rank = 0; rank < world_size && x->run; rank++)
        if (ss_process_of(rank, world_size, x->peers->count) == x->peers->index)
            add_rank(x, rank);
    for (size_t i = 0; i < x->classes.count && !x->run; i++)
        add_rank(x, x->plan->classes.at[i].rank);
    SS_EACH (rank, x->ranks)
        SS_PUSH(x->scratch, rank->c->played, rank);
}

ss_executor *ss_executor_for_prediction(ss_arena *arena, const ss_plan *plan,
                                        const ss_predict_options *options, bool is_live,
                                        ss_error *err)
{
    ss_executor *x = new_executor(arena, plan, NULL, err);
    ss_constants constants = options->constants ? *options->constants : ss_fitted_constants();
    /* Which kernels a call slows would depend on how far each host had been fed by then. */
    if (is_live)
        constants.kernel_slowdown = 0;
    x->is_live = is_live;
    x->unlimited_memory = options->unlimited_memory;
    x->spans = options->spans;
    x->timing = SS_NEW(x->scratch, ss_timing, 1);
    *x->timing = (ss_timing){.arena = x->scratch,
                             .plan = plan,
                             .costs = ss_costs_find(x->scratch, &plan->machine, &constants),
                             .spans = options->spans};
    if (!is_live && !options->walks_every_round)
        x->skipper = ss_loop_skipper_create(x->scratch);
    assign_ranks(x);
    return x;
}

ss_executor *ss_executor_for_run(ss_arena *arena, const ss_plan *plan,
                                 const ss_backend_ops *backend, const ss_run_options *options,
                                 ss_error *err)
{
    ss_executor *x = new_executor(arena, plan, options->payload, err);
    x->peers = options->peers;
    x->spans = options->spans;
    x->run = options;
    x->foreseen = options->predicted;
    x->ops = backend;
    x->is_hardware = backend->is_hardware;
    assign_ranks(x);
    return x;
}

void ss_executor_open_ranks(ss_executor *x)
{
    SS_EACH (rank, x->ranks)
        ss_memory_open(rank);
    if (x->observer->open)
        x->observer->open(x->observer->context, x);
    for (size_t i = x->classes.count; i--;)
        if (x->classes.at[i].played.count || !x->run->unchecked)
            ss_wake(&x->classes.at[i]);
}

/* A rank that fails with no call pending ends the job, whatever the others are waiting for. */
void ss_executor_settle_calls(ss_executor *x)
{
    bool has_failed = x->stopped || x->outcome->stall.status;
    SS_EACH (c, x->classes) {
        x->has_unended_calls |= c->queue->blocked.count != 0;
        has_failed |= c->halted && !c->halted_ahead;
    }
    if (has_failed || !x->has_unended_calls)
        return;
    if (x->foreseen && x->foreseen->stall.status)
        x->outcome->stall = x->foreseen->stall;
    else
        ss_find_hang(x, &x->outcome->stall);
}
