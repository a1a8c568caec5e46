#include "sim/sim.h"

#include <math.h>
#include <string.h>

#include "common/base/size.h"
#include "common/exec/execute.h"
#include "common/plan/order.h"
#include "sim/cost.h"
#include "sim/storage.h"
#include "sim/transport.h"

#define FIRST_ADDRESS (UINT64_C(1) << 40)

/* One rank's GPUs and its clock. The GPUs of one process work in turn, so they share the streams.
 */
typedef struct machine {
    uint64_t reserved[SS_MAX_GPUS_PER_RANK];
    uint64_t next_address;
    ss_moment streams[SS_STREAM_COUNT + 1]; /* and the host */
    double *events;
} machine;

struct ss_backend {
    ss_backend_setup setup;
    machine *machines;
    uint64_t usable_bytes;
    const ss_costs *costs;
    ss_storage storage;
    ss_transport *transport;
};

static ss_status sim_open(const ss_backend_setup *setup, ss_backend **backend_out, ss_error *err)
{
    const ss_job *job = setup->plan->job;
    ss_backend *sim = SS_NEW(setup->arena, ss_backend, 1);
    sim->setup = *setup;
    SS_TRY(ss_peers_agree(setup->peers,
                          ss_costs_create(setup->arena, setup->plan, &sim->costs, err), err));
    sim->usable_bytes =
        job->cluster.gpu_memory - ss_min(job->cluster.gpu_memory, ss_outside_allocator_bytes(job));
    sim->transport = ss_transport_create(setup);
    sim->machines = SS_NEW(setup->arena, machine, setup->actor_count);
    for (uint32_t i = 0; i < setup->actor_count; i++) {
        sim->machines[i].next_address = FIRST_ADDRESS;
        sim->machines[i].events = SS_NEW(setup->arena, double, setup->event_count);
    }
    *backend_out = sim;
    return SS_OK;
}

static void sim_close(ss_backend *sim, bool failed)
{
    (void)failed;
    ss_storage_release_all(&sim->storage);
}

static ss_status sim_reserve(ss_backend *sim, uint32_t actor, uint8_t device, uint64_t bytes,
                             uint64_t *address_out, ss_error *err)
{
    (void)err;
    machine *m = &sim->machines[actor];
    *address_out = 0;
    if (ss_add(m->reserved[device], bytes) > sim->usable_bytes)
        return SS_OK;
    m->reserved[device] += bytes;
    *address_out = m->next_address;
    m->next_address += bytes;
    return SS_OK;
}

static ss_status sim_release(ss_backend *sim, uint32_t actor, uint8_t device, uint64_t address,
                             uint64_t bytes, ss_error *err)
{
    (void)address;
    (void)err;
    sim->machines[actor].reserved[device] -= bytes;
    return SS_OK;
}

static ss_status sim_map(ss_backend *sim, uint32_t actor, uint8_t device, uint64_t address,
                         uint64_t bytes, void **data_out, ss_error *err)
{
    (void)actor;
    (void)device;
    (void)address;
    *data_out = ss_storage_take(&sim->storage, bytes);
    return *data_out
               ? SS_OK
               : ss_fail(err, SS_ESYSTEM,
                         "this machine has no memory left for the payload; lower --payload-limit");
}

static ss_status sim_unmap(ss_backend *sim, uint32_t actor, uint8_t device, void *data,
                           ss_error *err)
{
    (void)actor;
    (void)device;
    (void)err;
    ss_storage_give(&sim->storage, data);
    return SS_OK;
}

static ss_status sim_cells(ss_backend *sim, uint32_t actor, uint64_t count, uint64_t **cells_out,
                           ss_error *err)
{
    (void)actor;
    (void)err;
    *cells_out = SS_NEW(sim->setup.arena, uint64_t, count);
    return SS_OK;
}

static ss_status sim_copy_now(ss_backend *sim, uint32_t actor, void *target, const void *source,
                              uint64_t bytes, ss_error *err)
{
    (void)sim;
    (void)actor;
    (void)err;
    memcpy(target, source, bytes);
    return SS_OK;
}

/* Work can start once the host has queued it and its stream is free. */
static double ready_time(const machine *m, uint8_t stream)
{
    return fmax(m->streams[stream].now, m->streams[SS_HOST_CLOCK].now);
}

static void occupy(ss_backend *sim, uint32_t actor, const ss_op *op, uint64_t seq, double end)
{
    machine *m = &sim->machines[actor];
    uint8_t stream = op->kind == SS_OP_SLEEP ? SS_HOST_CLOCK : op->stream;
    ss_span span = {sim->setup.ranks[actor], op, seq, ready_time(m, stream), end};
    m->streams[stream].now = end;
    m->streams[stream].busy += op->kind == SS_OP_COLLECTIVE ? 0 : end - span.start;
    if (sim->setup.spans.add && end > span.start)
        sim->setup.spans.add(sim->setup.spans.context, &span);
}

static ss_status sim_work(ss_backend *sim, uint32_t actor, const ss_op *op,
                          const ss_operand *operands, ss_error *err)
{
    (void)operands;
    (void)err;
    machine *m = &sim->machines[actor];
    if (op->kind == SS_OP_SLEEP) {
        occupy(sim, actor, op, 0, m->streams[SS_HOST_CLOCK].now + op->seconds);
    } else if (ss_op_is_queued(op) && op->work.bytes) {
        m->streams[SS_HOST_CLOCK].now += ss_launch_seconds(sim->costs, op);
        occupy(sim, actor, op, 0, ready_time(m, op->stream) + ss_work_seconds(sim->costs, op));
    }
    return SS_OK;
}

static ss_status sim_launch(ss_backend *sim, uint32_t actor, uint8_t stream,
                            const ss_kernel *kernel, ss_error *err)
{
    (void)sim;
    (void)actor;
    (void)stream;
    (void)err;
    ss_kernel_run(kernel);
    return SS_OK;
}

static ss_status sim_collective(ss_backend *sim, const ss_transfer *transfer, ss_error *err)
{
    (void)err;
    double start = 0;
    for (uint32_t i = 0; i < transfer->member_count; i++) {
        machine *m = &sim->machines[transfer->members[i].actor];
        m->streams[SS_HOST_CLOCK].now += ss_launch_seconds(sim->costs, transfer->op);
        start = fmax(start, ready_time(m, transfer->members[i].op->stream));
    }
    double end = start + ss_collective_seconds(sim->costs, transfer->op);
    for (uint32_t i = 0; i < transfer->member_count; i++)
        occupy(sim, transfer->members[i].actor, transfer->members[i].op, transfer->seq, end);
    if (transfer->count)
        ss_transport_move(sim->transport, transfer);
    return SS_OK;
}

static ss_status sim_record(ss_backend *sim, uint32_t actor, uint8_t stream, uint32_t event,
                            ss_error *err)
{
    (void)err;
    sim->machines[actor].events[event] = ready_time(&sim->machines[actor], stream);
    return SS_OK;
}

static ss_status sim_wait(ss_backend *sim, uint32_t actor, uint8_t stream, uint32_t event,
                          ss_error *err)
{
    (void)err;
    machine *m = &sim->machines[actor];
    m->streams[stream].now = fmax(m->streams[stream].now, m->events[event]);
    return SS_OK;
}

static ss_status sim_synchronize(ss_backend *sim, uint32_t actor, ss_error *err)
{
    (void)err;
    machine *m = &sim->machines[actor];
    for (int stream = 0; stream < SS_STREAM_COUNT; stream++)
        m->streams[SS_HOST_CLOCK].now = ready_time(m, (uint8_t)stream);
    return SS_OK;
}

static ss_moment sim_clock(ss_backend *sim, uint32_t actor, uint8_t stream)
{
    const machine *m = &sim->machines[actor];
    return (ss_moment){ready_time(m, stream), m->streams[stream].busy};
}

const ss_backend_ops ss_sim_backend = {.abi = SS_BACKEND_ABI,
                                       .name = "sim",
                                       .open = sim_open,
                                       .close = sim_close,
                                       .reserve = sim_reserve,
                                       .release = sim_release,
                                       .map = sim_map,
                                       .unmap = sim_unmap,
                                       .cells = sim_cells,
                                       .copy_now = sim_copy_now,
                                       .work = sim_work,
                                       .launch = sim_launch,
                                       .collective = sim_collective,
                                       .record = sim_record,
                                       .wait = sim_wait,
                                       .synchronize = sim_synchronize,
                                       .clock = sim_clock};
