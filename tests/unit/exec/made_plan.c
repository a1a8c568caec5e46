#include "tests/unit/exec/made_plan.h"

#include "common/base/size.h"

#define NUMEL 4
#define SUBGROUPS 2

ss_plan *new_plan(uint32_t ranks)
{
    ss_arena *arena = ss_test_arena();
    ss_plan *plan = SS_NEW(arena, ss_plan, 1);
    const ss_gpu *gpu = ss_gpu_find("H100");
    ss_cluster cluster = {.gpu = gpu,
                          .nodes = 1,
                          .gpus_per_node = ranks,
                          .gpus_per_rank = 1,
                          .gpu_memory = gpu->capacity,
                          .intra_node = gpu->link_bytes_per_s,
                          .timeout_seconds = 600};
    ss_error err;
    SS_ASSERT_OK(ss_machine_load(arena, &cluster, (ss_alloc_conf){0}, &plan->machine, &err), err);
    SS_PUSH(arena, plan->comms, ss_comm_strided(arena, "world", ranks, 1, ranks));
    for (int i = 0; i < MADE_STREAMS; i++)
        SS_PUSH(arena, plan->streams, "stream");
    SS_PUSH(arena, plan->origins, (ss_origin){.phase = SS_PHASE_SCRIPT});
    SS_PUSH(arena, plan->sections, (ss_section){SS_SECTION_STEP, "step"});
    for (uint32_t rank = 0; rank < ranks; rank++) {
        ss_program program = {.rank = rank, .buffer_count = 2, .event_count = MADE_EVENTS};
        ss_ranks_add(arena, &program.ranks, rank, rank);
        SS_PUSH(arena, plan->programs, program);
    }
    return plan;
}

ss_op *add_op(ss_program *program, ss_op_kind kind, uint16_t stream)
{
    SS_PUSH(
        ss_test_arena(), program->ops,
        (ss_op){.kind = kind, .stream = stream, .buffers = {SS_NONE, SS_NONE, SS_NONE, SS_NONE}});
    return &program->ops.at[program->ops.count - 1];
}

/* On the host, whose memory moves 20 GB/s, the time is exact. */
ss_op *add_kernel(ss_program *program, uint16_t stream, double seconds)
{
    ss_op *op = add_op(program, SS_OP_COMPUTE, stream);
    op->device = SS_HOST;
    op->work.bytes = (uint64_t)(seconds * 2e10);
    return op;
}

ss_op *add_call(ss_program *program, ss_collective type, uint16_t stream, uint16_t comm,
                uint32_t peer)
{
    ss_op *op = add_op(program, SS_OP_CALL, stream);
    op->dtype = SS_FP32;
    op->call = (ss_call){.type = type,
                         .comm = comm,
                         .peer = peer,
                         .numel_in = type == SS_RECV ? 0 : NUMEL,
                         .numel_out = type == SS_SEND ? 0 : NUMEL};
    return op;
}

ss_plan *with_classes(ss_plan *plan)
{
    ss_error err;
    SS_ASSERT_OK(ss_plan_find_classes(ss_test_arena(), plan, &err), err);
    return plan;
}

const ss_outcome *predict(const ss_plan *plan, ss_predict_options options)
{
    ss_outcome *outcome = NULL;
    ss_error err;
    SS_ASSERT_OK(ss_predict(ss_test_arena(), plan, &options, &outcome, &err), err);
    return outcome;
}

typedef struct maker {
    ss_plan *plan;
    plan_shape shape;
    uint64_t random;
} maker;

static uint32_t draw(maker *m, uint64_t bound)
{
    return (uint32_t)ss_test_random(&m->random, bound);
}

static uint16_t any_stream(maker *m)
{
    return (uint16_t)draw(m, MADE_STREAMS);
}

static void add_subgroup(maker *m)
{
    uint32_t world_size = m->plan->machine.world_size;
    uint32_t size = 2 + draw(m, world_size - 1);
    uint32_t first = draw(m, world_size);
    uint32_t step = draw(m, 2) ? 1 : world_size - 1;
    ss_comm comm = {.name = "some"};
    for (uint32_t i = 0; i < size; i++)
        ss_rank_runs_add(ss_test_arena(), &comm.members, (first + i * step) % world_size);
    ss_error err;
    SS_ASSERT_OK(ss_comm_expand(ss_test_arena(), &comm, world_size, &err), err);
    SS_PUSH(ss_test_arena(), m->plan->comms, comm);
}

/* Every member gets its side at once, so a plan made of these alone cannot hang. */
static void add_exchange(maker *m)
{
    uint16_t index = (uint16_t)draw(m, m->plan->comms.count);
    const ss_comm *comm = &m->plan->comms.at[index];
    uint32_t kind = draw(m, 5);
    uint32_t from = draw(m, comm->size);
    uint32_t to = (from + 1 + draw(m, comm->size - 1)) % comm->size;
    for (uint32_t i = 0; i < comm->size; i++) {
        ss_program *program = &m->plan->programs.at[comm->ranks[i]];
        uint16_t stream = any_stream(m);
        if (kind < 2) {
            add_call(program, SS_ALL_REDUCE, stream, index, 0);
        } else if (kind == 2) {
            add_call(program, SS_RECV, stream, index, (i + comm->size - 1) % comm->size);
            add_call(program, SS_SEND, stream, index, (i + 1) % comm->size);
            program->ops.at[program->ops.count - 2].call.grouped = true;
        } else if (i == from || i == to) {
            add_call(program, i == from ? SS_SEND : SS_RECV, stream, index, i == from ? to : from);
        }
    }
}

/* A block that another stream may still use when it is freed. */
static void add_temporary(maker *m, ss_program *program)
{
    uint16_t other = any_stream(m);
    ss_op *alloc = add_op(program, SS_OP_ALLOC, any_stream(m));
    alloc->buffers[0] = 0;
    alloc->alloc.bytes = (1 + draw(m, 8)) * SS_GIB;
    add_kernel(program, other, 1e-6 * (1 + draw(m, 300)));
    add_op(program, SS_OP_RECORD_STREAM, other)->buffers[0] = 0;
    add_op(program, SS_OP_FREE, 0)->buffers[0] = 0;
}

static void add_local_work(maker *m, ss_program *program)
{
    static const ss_op_kind kinds[] = {SS_OP_RECORD, SS_OP_RECORD,    SS_OP_WAIT,
                                       SS_OP_WAIT,   SS_OP_HOST_WAIT, SS_OP_SYNCHRONIZE};
    uint32_t kind = draw(m, SS_COUNT(kinds) + (m->shape.rounds ? 6 : 0));
    if (kind < SS_COUNT(kinds))
        add_op(program, kinds[kind], any_stream(m))->event = draw(m, MADE_EVENTS);
    else if (kind == SS_COUNT(kinds))
        add_op(program, SS_OP_SLEEP, 0)->seconds = 1e-6 * draw(m, 300);
    else if (kind == SS_COUNT(kinds) + 1)
        add_temporary(m, program);
    else
        add_kernel(program, any_stream(m), 1e-6 * (1 + draw(m, 300)));
}

static bool has_room(const maker *m)
{
    SS_EACH (program, m->plan->programs)
        if (program->ops.count + 2 > m->shape.most_ops)
            return false;
    return true;
}

/* A swap may also make or part a group, as its flags stay in place. */
static void swap_neighbours(maker *m, ss_program *program)
{
    if (program->ops.count < 2)
        return;
    ss_op *ops = program->ops.at;
    size_t i = draw(m, program->ops.count - 1);
    ss_op first = ops[i];
    if (first.buffers[0] != SS_NONE || ops[i + 1].buffers[0] != SS_NONE)
        return;
    ops[i] = ops[i + 1];
    ops[i + 1] = first;
    for (i = 0; i < program->ops.count; i++) {
        bool can_group = i + 1 < program->ops.count && ops[i + 1].kind == SS_OP_CALL &&
                         ops[i + 1].stream == ops[i].stream;
        if (ops[i].kind == SS_OP_CALL)
            ops[i].call.grouped = can_group && (ops[i].call.grouped || !draw(m, 4));
    }
}

static void make_steps(ss_program *program, uint64_t rounds)
{
    ss_program body = *program;
    memset(&program->ops, 0, sizeof program->ops);
    add_op(program, SS_OP_LOOP, 0)->repeat = rounds;
    add_op(program, SS_OP_BEGIN_STEP, 0);
    SS_EACH (op, body.ops)
        SS_PUSH(ss_test_arena(), program->ops, *op);
    add_op(program, SS_OP_END_STEP, 0);
    add_op(program, SS_OP_END_LOOP, 0);
}

ss_plan *random_plan(uint64_t seed, plan_shape shape)
{
    maker m = {.shape = shape, .random = seed};
    m.plan = new_plan(2 + draw(&m, 3));
    ss_program *programs = m.plan->programs.at;
    size_t count = m.plan->programs.count;
    for (int i = 0; i < SUBGROUPS; i++)
        add_subgroup(&m);
    while (has_room(&m)) {
        if (!draw(&m, 3))
            add_exchange(&m);
        else
            add_local_work(&m, &programs[draw(&m, count)]);
    }
    for (uint32_t i = 0; i < shape.swaps; i++)
        swap_neighbours(&m, &programs[draw(&m, count)]);
    ss_program *short_one = &programs[draw(&m, count)];
    size_t length = short_one->ops.count;
    if (shape.swaps && length && short_one->ops.at[length - 1].kind == SS_OP_CALL && !draw(&m, 6) &&
        (length == 1 || !short_one->ops.at[length - 2].call.grouped))
        short_one->ops.count--;
    for (size_t i = 0; i < count && shape.rounds; i++)
        make_steps(&programs[i], shape.rounds);
    return with_classes(m.plan);
}
