/* The plan check must notice what it exists for. */
#include "common/plan/verify.h"
#include "common/planner/streams.h"
#include "tests/unit/planner/planned.h"

static ss_program *first_program(const char *settings, ss_plan **plan_out)
{
    *plan_out = (ss_plan *)examine(SMALL_JOB, settings)->plan;
    return &(*plan_out)->programs.at[0];
}

static void remove_op(ss_op *op)
{
    op->kind = SS_OP_SLEEP;
    op->seconds = 0;
    op->buffers[0] = SS_NONE;
}

/* The operation of `kind` that comes next from `from` on, in that direction. */
static ss_op *seek(const ss_program *program, ss_op *from, int direction, ss_op_kind kind)
{
    for (ss_op *op = from; op >= program->ops.at && op < program->ops.at + program->ops.count;
         op += direction)
        if (op->kind == kind)
            return op;
    ck_abort_msg("the program has no such operation");
    return from;
}

static const struct {
    const char *settings;
    ss_stream waiter;
    ss_phase phase;
} needed_waits[] = {
    {"parallel.api=fsdp1", SS_STREAM_COMPUTE, SS_PHASE_FORWARD},
    {"parallel.api=fsdp1", SS_STREAM_COMPUTE, SS_PHASE_BACKWARD},
    {"parallel.api=fsdp1", SS_STREAM_REDUCE, SS_PHASE_BACKWARD},
    {"parallel.mixed_precision.param=bf16", SS_STREAM_GATHER, SS_PHASE_FORWARD},
    {"parallel.strategy=hybrid_shard", SS_STREAM_REPLICA, SS_PHASE_BACKWARD},
    {"parallel.api=fsdp2", SS_STREAM_COMPUTE, SS_PHASE_FORWARD},
    {"parallel.api=fsdp2", SS_STREAM_GATHER, SS_PHASE_FORWARD},
    {"parallel.api=fsdp2", SS_STREAM_COPY_IN, SS_PHASE_BACKWARD},
    {"parallel.api=fsdp2", SS_STREAM_REDUCE, SS_PHASE_BACKWARD},
    {"parallel.api=ddp", SS_STREAM_REDUCE, SS_PHASE_BACKWARD},
    {"parallel.api=ddp", SS_STREAM_COMPUTE, SS_PHASE_BACKWARD},
};

SS_TEST_LOOP(a_removed_wait_is_caught, SS_COUNT(needed_waits))
{
    ss_plan *plan = NULL;
    ss_program *program = first_program(needed_waits[row].settings, &plan);
    ss_error err;
    SS_ASSERT_OK(ss_plan_verify(plan, &err), err);
    /* Some waits of a kind are implied by others, as in PyTorch, so each is tried alone. */
    size_t caught = 0;
    SS_EACH (op, program->ops) {
        if (op->kind != SS_OP_WAIT || op->stream != needed_waits[row].waiter ||
            ss_origin_of(plan, op)->phase != needed_waits[row].phase)
            continue;
        ss_op wait = *op;
        remove_op(op);
        caught += ss_plan_verify(plan, &err) != SS_OK && strstr(err.message, "is not ordered");
        *op = wait;
    }
    ck_assert_uint_gt(caught, 0);
}

SS_TEST(a_block_that_another_stream_still_uses_may_not_be_reused)
{
    ss_plan *plan = NULL;
    ss_program *program = first_program(NULL, &plan);
    SS_EACH (op, program->ops)
        if (op->kind == SS_OP_RECORD_STREAM)
            remove_op(op);
    ss_error err;
    SS_ASSERT_FAILS(ss_plan_verify(plan, &err), SS_EINTERNAL, err, "is not ordered");
}

SS_TEST(a_buffer_freed_twice_is_caught)
{
    ss_plan *plan = NULL;
    ss_program *program = first_program(NULL, &plan);
    ss_op *last = &program->ops.at[program->ops.count - 1];
    *last = *seek(program, last, -1, SS_OP_FREE);
    ss_error err;
    SS_ASSERT_FAILS(ss_plan_verify(plan, &err), SS_EINTERNAL, err, "frees a buffer that does not");
}

SS_TEST(a_buffer_never_freed_is_caught)
{
    ss_plan *plan = NULL;
    ss_program *program = first_program(NULL, &plan);
    remove_op(seek(program, program->ops.at, 1, SS_OP_FREE));
    ss_error err;
    SS_ASSERT_FAILS(ss_plan_verify(plan, &err), SS_EINTERNAL, err, "allocates a buffer that lives");
}

SS_TEST(a_buffer_never_allocated_is_caught)
{
    ss_plan *plan = NULL;
    ss_program *program = first_program(NULL, &plan);
    remove_op(seek(program, seek(program, program->ops.at, 1, SS_OP_COMPUTE), -1, SS_OP_ALLOC));
    ss_error err;
    SS_ASSERT_FAILS(ss_plan_verify(plan, &err), SS_EINTERNAL, err, "uses a buffer that does not");
}
