#include <math.h>

#include "common/base/size.h"
#include "common/payload/checks.h"
#include "common/payload/payload.h"

#define CUBLAS_THREADS 2 /* forward and backward each have a workspace */

uint64_t ss_outside_allocator_bytes(const ss_job *job)
{
    const ss_gpu *gpu = job->cluster.gpu;
    return gpu->context_bytes + CUBLAS_THREADS * gpu->cublas_bytes +
           (job->world_size > 1 ? gpu->nccl_bytes : 0);
}

bool ss_executor_agree(ss_executor *x)
{
    uint64_t trouble = x->status != SS_OK;
    if (x->run && !x->run->unchecked) {
        SS_EACH (actor, x->actors)
            trouble |= actor->halted;
        x->peers->max(&trouble, 1);
    }
    x->stopped |= trouble != 0;
    return !x->stopped;
}

static void time_step(ss_actor *actor, const ss_op *op)
{
    ss_executor *x = actor->executor;
    if (!x->ops->clock)
        return;
    ss_moment moment = x->ops->clock(x->backend, actor->index, SS_STREAM_COMPUTE);
    if (op->kind == SS_OP_BEGIN_STEP)
        actor->step_start = moment;
    else if (op->kind == SS_OP_END_STEP)
        actor->step = (ss_step_time){moment.now - actor->step_start.now,
                                     moment.busy - actor->step_start.busy};
}

static void issue_work(ss_actor *actor, const ss_op *op)
{
    ss_executor *x = actor->executor;
    ss_operand operands[SS_OP_BUFFERS] = {{0}};
    for (int i = 0; i < SS_OP_BUFFERS && x->run; i++) {
        const ss_buffer_state *buffer =
            op->buffers[i] == SS_NONE ? NULL : &actor->buffers[op->buffers[i]];
        if (buffer && buffer->alloc)
            operands[i] = (ss_operand){buffer->data, buffer->alloc->alloc.bytes};
    }
    SS_ISSUE(x, x->ops->work(x->backend, actor->index, op, operands, x->err));
    if (!ss_op_is_queued(op))
        time_step(actor, op);
    else if (x->run && op->kind != SS_OP_COMPUTE)
        ss_payload_apply(actor, op);
}

static void act(ss_actor *actor, const ss_op *op)
{
    ss_executor *x = actor->executor;
    switch (op->kind) {
    case SS_OP_ALLOC:
        ss_memory_allocate(actor, op);
        break;
    case SS_OP_FREE:
        ss_memory_free(actor, op);
        break;
    case SS_OP_EMPTY_CACHE:
        ss_memory_empty_cache(actor);
        break;
    case SS_OP_RECORD:
        SS_ISSUE(x, x->ops->record(x->backend, actor->index, op->stream, op->event, x->err));
        break;
    case SS_OP_WAIT:
        SS_ISSUE(x, x->ops->wait(x->backend, actor->index, op->stream, op->event, x->err));
        break;
    case SS_OP_HOST_WAIT:
        SS_ISSUE(x, x->ops->wait(x->backend, actor->index, SS_HOST_CLOCK, op->event, x->err));
        ss_memory_host_waited(actor);
        break;
    case SS_OP_SYNCHRONIZE:
        SS_ISSUE(x, x->ops->synchronize(x->backend, actor->index, x->err));
        ss_memory_host_waited(actor);
        break;
    case SS_OP_WRITE:
    case SS_OP_READ:
        ss_files_transfer(actor, op);
        break;
    case SS_OP_OPEN:
    case SS_OP_CLOSE:
        break;
    default:
        issue_work(actor, op);
    }
}

static void count_progress(ss_executor *x, ss_walker *walker, const ss_op *op)
{
    if (op->kind == SS_OP_END_MICRO_BATCH) {
        walker->micro_batch++;
    } else if (op->kind == SS_OP_END_STEP) {
        walker->micro_batch = 0;
        walker->progress.steps++;
        walker->steps_taken++;
    } else if (op->kind == SS_OP_UPDATE && x->run) {
        ss_payload_count_update(x, walker, op);
    } else if (op->kind == SS_OP_ALLOC && x->run) {
        walker->allocs[op->buffers[0]] = op;
    }
}

/* Whether a run has come to where the prediction's clock or host memory ended the job. */
static bool is_past_horizon(const ss_executor *x, const ss_op *op)
{
    if (!x->run || x->run->unchecked)
        return false;
    const ss_outcome *predicted = x->run->predicted;
    if (predicted->host_short_at != SS_NONE && op->action >= (uint32_t)predicted->host_short_at)
        return true;
    return predicted->stall.trouble == SS_TROUBLE_TIMEOUT &&
           x->outcome->collectives >= predicted->collectives;
}

static void enter_action(const ss_executor *x, ss_walker *walker, uint32_t action)
{
    while (walker->action < action) {
        walker->action++;
        if (x->run)
            ss_payload_begin_action(x, walker);
        SS_EACH (actor, walker->actors)
            ss_memory_begin_action(*actor, walker->action);
    }
}

static bool must_wait(const ss_executor *x, const ss_op *op)
{
    bool is_gate = op->kind == SS_OP_OPEN || op->kind == SS_OP_CLOSE;
    return op->kind == SS_OP_COLLECTIVE || (is_gate && x->run && x->run->checkpoint_dir);
}

static void take_step(ss_executor *x, ss_walker *walker, const ss_op *op)
{
    if (op->kind == SS_OP_BEGIN_STEP)
        ss_files_commit(x);
    ss_order_advance(&walker->order, op);
    count_progress(x, walker, op);
    SS_EACH (actor, walker->actors)
        if (!(*actor)->halted && x->status == SS_OK)
            act(*actor, op);
    /* In a prediction the actor is its class. In a run, the next agreement stops every rank. */
    walker->halted = !x->run && walker->actors.at[0]->halted;
}

static void show_to_watcher(const ss_executor *x, const ss_walker *walker, const ss_op *op)
{
    for (size_t i = 0; x->spans.watch && i < walker->actors.count; i++)
        x->spans.watch(x->spans.context, walker->actors.at[i], op);
}

static void walk(ss_executor *x, ss_walker *walker)
{
    while (!walker->waiting && !walker->ended && !walker->halted && !x->stopped) {
        const ss_op *op = ss_cursor_next(&walker->cursor);
        enter_action(x, walker, op ? op->action : (uint32_t)x->plan->job->program.count);
        if (op)
            show_to_watcher(x, walker, op);
        if (!op)
            walker->ended = true;
        else if (op->kind == SS_OP_RAISE || is_past_horizon(x, op))
            walker->halted = true;
        else if (must_wait(x, op))
            walker->waiting = op;
        else
            take_step(x, walker, op);
    }
}

static void walk_all(ss_executor *x)
{
    for (bool moved = true; moved && !x->stopped;) {
        moved = false;
        SS_EACH (walker, x->walkers)
            walk(x, walker);
        SS_EACH (walker, x->walkers) {
            if (!walker->waiting || walker->halted || x->stopped)
                continue;
            moved |= walker->waiting->kind == SS_OP_COLLECTIVE ? ss_try_collective(x, walker)
                                                               : ss_try_gate(x, walker);
        }
    }
    if (ss_executor_agree(x))
        ss_find_hang(x);
}

/* Each process runs its own rank to the end, whatever the others do. */
static void walk_unchecked(ss_executor *x)
{
    ss_walker *walker = x->actors.at[0].walker;
    for (walk(x, walker); walker->waiting && ss_executor_agree(x) && !x->actors.at[0].halted;
         walk(x, walker)) {
        ss_issue_collective(x, &(ss_team){&walker, 1, 0});
        ss_pass_collective(walker);
    }
}

static void add_actor(ss_executor *x, uint32_t rank)
{
    SS_PUSH(x->scratch, x->actors,
            (ss_actor){.executor = x,
                       .walker = &x->walkers.at[x->plan->class_of[rank]],
                       .rank = rank,
                       .step.seconds = NAN});
}

static void cast_parts(ss_executor *x)
{
    const ss_plan *plan = x->plan;
    SS_EACH (program, plan->programs) {
        ss_walker walker = {.program = program, .cursor.program = program};
        ss_order_init(x->scratch, program, &walker.order);
        SS_PUSH(x->scratch, x->walkers, walker);
        x->group_events = (uint32_t)ss_max(x->group_events, program->event_count);
    }
    uint32_t world_size = plan->job->world_size;
    for (uint32_t rank = 0; rank < world_size && x->run; rank++)
        if (ss_process_of(rank, world_size, x->peers->count) == x->peers->index)
            add_actor(x, rank);
    for (size_t i = 0; i < plan->programs.count && !x->run; i++)
        add_actor(x, plan->programs.at[i].rank);
    SS_EACH (actor, x->actors) {
        actor->index = (uint32_t)(actor - x->actors.at);
        SS_PUSH(x->scratch, actor->walker->actors, actor);
    }
    ss_form_teams(x);
}

static ss_status open_backend(ss_executor *x, ss_span_sink spans)
{
    uint32_t *ranks = SS_NEW(x->scratch, uint32_t, x->actors.count);
    SS_EACH (actor, x->actors)
        ranks[actor->index] = actor->rank;
    ss_backend_setup setup = {.arena = x->ops->is_hardware ? x->arena : x->scratch,
                              .plan = x->plan,
                              .peers = x->peers,
                              .ranks = ranks,
                              .actor_count = (uint32_t)x->actors.count,
                              .event_count = x->group_events + SS_GROUP_KINDS,
                              .options = x->run ? x->run->backend_options : NULL,
                              .spans = spans};
    return x->ops->open(&setup, &x->backend, x->err);
}

/* A GPU that timed out is the job's failure, not shardsim's: collect what each rank waits in. */
static ss_status settle_status(ss_executor *x)
{
    uint64_t timed_out = x->status == SS_ETIMEOUT;
    x->peers->max(&timed_out, 1);
    if (timed_out && !x->outcome->stuck.count) {
        ss_error mine = x->status == SS_ETIMEOUT ? *x->err : (ss_error){{0}};
        ss_error *all = SS_NEW(x->arena, ss_error, x->peers->count);
        x->peers->gather(&mine, all, sizeof mine);
        for (uint32_t i = 0; i < x->peers->count; i++)
            if (all[i].message[0])
                SS_PUSH(x->arena, x->outcome->stuck, all[i].message);
    }
    ss_status status =
        ss_peers_agree(x->peers, x->status == SS_ETIMEOUT ? SS_OK : x->status, x->err);
    x->status = timed_out && status == SS_OK ? SS_ETIMEOUT : status;
    return x->status;
}

static void finish(ss_executor *x)
{
    if (x->stopped && x->run && !x->run->unchecked)
        settle_status(x); /* after a failure elsewhere, queued work may never end */
    SS_EACH (actor, x->actors)
        SS_ISSUE(x, x->ops->synchronize(x->backend, actor->index, x->err));
    bool sound = settle_status(x) == SS_OK;
    ss_summarise(x);
    if (!sound || !x->run)
        return;
    ss_files_finish(x);
    ss_checks_conclude(x);
    if (settle_status(x) == SS_OK && x->ops->measure) {
        x->status = x->ops->measure(x->backend, &x->outcome->measured, x->err);
        if (settle_status(x) == SS_OK)
            ss_summarise_measured(x);
    }
}

static ss_status perform(ss_executor *x, ss_span_sink spans)
{
    x->spans = spans;
    cast_parts(x);
    if (x->run)
        SS_TRY(ss_payload_prepare(x));
    SS_TRY(open_backend(x, spans));
    SS_EACH (actor, x->actors) {
        ss_memory_open(actor);
        if (x->run)
            ss_checks_open(actor);
    }
    if (x->run && x->run->unchecked)
        walk_unchecked(x);
    else
        walk_all(x);
    finish(x);
    SS_EACH (walker, x->walkers)
        show_to_watcher(x, walker, NULL);
    bool failed = x->status != SS_OK;
    SS_EACH (actor, x->actors)
        ss_memory_close(actor);
    if (!failed)
        settle_status(x);
    x->ops->close(x->backend, x->status != SS_OK);
    return x->status == SS_ETIMEOUT ? SS_OK : x->status;
}

static ss_status execute(ss_executor *x, ss_span_sink spans, ss_outcome **outcome_out)
{
    x->scratch = ss_arena_create();
    x->outcome = SS_NEW(x->arena, ss_outcome, 1);
    x->outcome->host_short_at = SS_NONE;
    x->outcome->actions = SS_NEW(x->arena, ss_action_memory, x->plan->job->program.count + 1);
    ss_status status = perform(x, spans);
    ss_persist_destroy(x->persist);
    ss_arena_free(x->scratch);
    if (status == SS_OK)
        *outcome_out = x->outcome;
    return status;
}

ss_status ss_predict(ss_arena *arena, const ss_plan *plan, const ss_backend_ops *backend,
                     ss_span_sink spans, ss_outcome **outcome_out, ss_error *err)
{
    ss_executor x = {
        .arena = arena, .plan = plan, .ops = backend, .peers = ss_peers_alone(), .err = err};
    return execute(&x, spans, outcome_out);
}

ss_status ss_run(ss_arena *arena, const ss_plan *plan, const ss_backend_ops *backend,
                 const ss_run_options *options, ss_outcome **outcome_out, ss_error *err)
{
    ss_executor x = {.arena = arena,
                     .plan = plan,
                     .ops = backend,
                     .peers = options->peers,
                     .run = options,
                     .err = err};
    return execute(&x, options->spans, outcome_out);
}
