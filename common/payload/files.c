/* Saves and loads that touch the disk: moving runs of elements between buffers and files. */
#include "common/base/size.h"
#include "common/payload/payload.h"
#include "common/payload/reference.h"

#define PIECE_BYTES (4 * SS_MIB)

typedef enum direction { WRITING, READING, READING_INITIAL } direction;

typedef struct mover {
    ss_actor *actor;
    direction direction;
    ss_content content;
    ss_dtype dtype;
} mover;

static const ss_action *action_of(const ss_executor *x, const ss_op *op)
{
    return &x->plan->job->program.at[op->file.action - 1];
}

static ss_status move_piece(const mover *m, const ss_piece *piece, void *data)
{
    const ss_actor *actor = m->actor;
    ss_executor *x = actor->executor;
    uint64_t bytes = piece->count * ss_dtype_bytes(piece->dtype);
    /* Adapters that the file of initial weights lacks keep the values that they have. */
    if (m->direction != READING)
        SS_TRY(x->ops->copy_now(x->backend, actor->index, piece->data, data, bytes, x->err));
    if (m->direction == WRITING)
        return ss_persist_write(x->persist, actor->rank, piece, x->err);
    SS_TRY(m->direction == READING ? ss_persist_read(x->persist, piece, x->err)
                                   : ss_persist_read_initial(x->persist, piece, x->err));
    return x->ops->copy_now(x->backend, actor->index, data, piece->data, bytes, x->err);
}

static void move_run(void *context, const ss_shared_run *run)
{
    const mover *m = context;
    ss_executor *x = m->actor->executor;
    if (m->content != SS_CONTENT_WEIGHTS && !m->actor->walker->progress.updates[run->weight])
        return; /* a frozen weight, or one whose moments are still zero */
    if (!x->transfer_buffer)
        x->transfer_buffer = SS_NEW(x->scratch, char, PIECE_BYTES);
    uint64_t width = ss_dtype_bytes(m->dtype);
    for (uint64_t done = 0; done < run->count; done += PIECE_BYTES / width) {
        ss_piece piece = {.content = m->content,
                          .weight = run->weight,
                          .first = run->first + done,
                          .count = ss_min(run->count - done, PIECE_BYTES / width),
                          .dtype = m->dtype,
                          .data = x->transfer_buffer};
        SS_ISSUE(x, move_piece(m, &piece, (char *)run->at[0] + done * width));
    }
}

static void move_buffer(ss_actor *actor, direction way, ss_content content, int32_t buffer)
{
    ss_view view;
    if (ss_view_of(actor, buffer, &view))
        ss_visit_shared_runs(&view, 1, move_run,
                             &(mover){actor, way, content, ss_buffer_dtype(actor, buffer)});
}

/* One rank writes a full checkpoint, and its shard group a sharded one. */
static bool writes(const ss_actor *actor, const ss_action *action)
{
    ss_group shards = actor->executor->plan->groups[SS_GROUP_SHARD];
    uint32_t first = action->ranks.at[0].first;
    return action->sharded
               ? ss_group_member(shards, actor->rank, 0) == ss_group_member(shards, first, 0)
               : actor->rank == first;
}

/* A state dict may keep every tensor that it gathered, but nothing reads one once it is written. */
static void drop_written(ss_actor *actor, ss_buffer_state *buffer)
{
    ss_executor *x = actor->executor;
    if (x->ops->is_hardware || !buffer->data || buffer->alloc->alloc.use != SS_USE_CHECKPOINT)
        return;
    SS_ISSUE(x,
             x->ops->unmap(x->backend, actor->index, buffer->alloc->device, buffer->data, x->err));
    buffer->data = NULL;
}

/* With no file the weights stay as they are, but until the first step a rank may have none yet. */
static void read_buffer(ss_actor *actor, const ss_op *op)
{
    if (actor->executor->run->checkpoint_dir)
        move_buffer(actor, READING, op->file.content, op->buffers[0]);
    else if (op->file.content == SS_CONTENT_WEIGHTS && !actor->walker->steps_taken)
        ss_payload_fill(actor, op);
}

static void write_buffer(ss_actor *actor, const ss_op *op)
{
    const ss_executor *x = actor->executor;
    if (x->run->checkpoint_dir && writes(actor, action_of(x, op)))
        move_buffer(actor, WRITING, op->file.content, op->buffers[1]);
    if (op->buffers[1] != SS_NONE)
        drop_written(actor, &actor->buffers[op->buffers[1]]);
}

void ss_files_transfer(ss_actor *actor, const ss_op *op)
{
    if (!actor->executor->run)
        return;
    if (op->kind == SS_OP_READ)
        read_buffer(actor, op);
    else
        write_buffer(actor, op);
}

void ss_files_read_initial(ss_actor *actor, const ss_op *op)
{
    if (actor->executor->plan->job->model.weights_path)
        move_buffer(actor, READING_INITIAL, SS_CONTENT_WEIGHTS, op->buffers[0]);
}

static bool takes_part(const ss_executor *x, const ss_walker *walker, const ss_op *gate)
{
    return gate->file.on_all_ranks ||
           ss_ranks_contain(&action_of(x, gate)->ranks, walker->program->rank);
}

static void open_file(ss_executor *x, ss_walker *first, const ss_op *gate)
{
    ss_action_kind kind = action_of(x, gate)->kind;
    x->status = ss_persist_open(x->persist, gate->file.action, &first->progress, x->err);
    x->open_action = gate->file.action;
    if (x->status != SS_OK || ss_is_save(action_of(x, gate)))
        return;
    x->has_staged_saves = false;
    SS_EACH (walker, x->walkers) {
        if (!takes_part(x, walker, gate))
            continue;
        walker->progress.steps = first->progress.steps;
        for (size_t i = 0; i < x->plan->model->parameters.count; i++)
            walker->progress.updates[i] = first->progress.updates[i];
    }
    if (x->reference)
        x->status = ss_reference_load(x->reference, first->steps_taken, kind, &first->progress,
                                      x->persist, x->err);
}

/* A save in which PyTorch only warned of a refused clone is broken, and must not replace a good
 * one. */
static void close_file(ss_executor *x, const ss_op *gate)
{
    uint64_t refused = 0;
    SS_EACH (actor, x->actors)
        refused |= actor->shortage.refused.count != 0;
    x->peers->max(&refused, 1);
    x->stopped = refused != 0;
    if (x->stopped)
        return;
    x->status = ss_persist_close(x->persist, x->err);
    x->open_action = 0;
    x->has_staged_saves |= ss_is_save(action_of(x, gate));
}

bool ss_try_gate(ss_executor *x, ss_walker *walker)
{
    const ss_op *gate = walker->waiting;
    if (gate->kind == SS_OP_OPEN && x->open_action)
        return false;
    SS_EACH (other, x->walkers)
        if (takes_part(x, other, gate) && (!other->waiting || other->waiting->kind != gate->kind ||
                                           other->waiting->file.action != gate->file.action))
            return false;
    if (!ss_executor_agree(x))
        return false;
    if (gate->kind == SS_OP_OPEN)
        open_file(x, walker, gate);
    else
        close_file(x, gate);
    SS_EACH (other, x->walkers)
        if (takes_part(x, other, gate))
            other->waiting = NULL;
    return true;
}

void ss_files_commit(ss_executor *x)
{
    if (!x->has_staged_saves || x->open_action || !ss_executor_agree(x))
        return;
    x->has_staged_saves = false;
    x->status = ss_persist_commit(x->persist, x->err);
}

void ss_files_finish(ss_executor *x)
{
    bool failed = x->stopped || x->outcome->stall.trouble || x->outcome->raised.count;
    SS_EACH (walker, x->walkers)
        if (walker->waiting && !failed && !walker->halted &&
            walker->waiting->kind != SS_OP_COLLECTIVE && !x->run->predicted->stall.trouble)
            x->status =
                ss_fail_at(x->err, action_of(x, walker->waiting)->at,
                           "the ranks reach this action at different points of their programs, so "
                           "it has no one state to write or read; leave out --checkpoint-dir");
    ss_files_commit(x);
}
