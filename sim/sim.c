#include "sim/sim.h"

#include <string.h>

#include "common/base/size.h"
#include "common/exec/execute.h"
#include "common/plan/order.h"
#include "common/machine/cost.h"
#include "common/machine/hardware.h"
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
    uint64_t fused_bytes[SS_STREAM_COUNT];
    double talks_until; /* when its last collective ends */
    double delay;       /* that collectives have caused to kernels queued before them */
} machine;

struct ss_backend {
    ss_backend_setup setup;
    machine *machines;
    uint64_t usable_bytes;
    ss_constants constants;
    const ss_costs *costs;
    ss_storage storage;
    ss_transport *transport;
};

static ss_status sim_open(const ss_backend_setup *setup, ss_backend **backend_out, ss_error *err)
{
    const ss_job *job = setup->plan->job;
    ss_backend *sim = SS_NEW(setup->arena, ss_backend, 1);
    sim->setup = *setup;
    sim->constants = setup->options ? *(const ss_constants *)setup->options : ss_fitted_constants();
    ss_status status =
        ss_costs_create(setup->arena, setup->plan, &sim->constants, &sim->costs, err);
    SS_TRY(ss_peers_agree(setup->peers, status, err));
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

/* Times are never NaN, and fmax() is a library call. */
static double later(double a, double b)
{
    return a > b ? a : b;
}

/* Work can start once the host has queued it and its stream is free. Waiting for the host counts
 * as busy, so that only the waits for other ranks and streams do not. */
static ss_moment ready(const machine *m, uint8_t stream)
{
    ss_moment own = m->streams[stream];
    double host = m->streams[SS_HOST_CLOCK].now;
    return host > own.now ? (ss_moment){host, own.busy + (host - own.now)} : own;
}

static void occupy(ss_backend *sim, uint32_t actor, const ss_op *op, uint64_t seq, double end)
{
    machine *m = &sim->machines[actor];
    uint8_t stream = op->kind == SS_OP_SLEEP ? SS_HOST_CLOCK : op->stream;
    ss_moment start = ready(m, stream);
    m->streams[stream] =
        (ss_moment){end, start.busy + (op->kind == SS_OP_COLLECTIVE ? 0 : end - start.now)};
    if (sim->setup.spans.add && end > start.now)
        sim->setup.spans.add(sim->setup.spans.context,
                             &(ss_span){sim->setup.ranks[actor], op, seq, start.now, end});
}

/* The seconds that a span shares with all time before `until`. */
static double overlap(double start, double seconds, double until)
{
    if (until <= start)
        return 0;
    return until - start < seconds ? until - start : seconds;
}

/* NCCL's kernels take multiprocessors and memory bandwidth from the kernels beside them. */
static void run_kernel(ss_backend *sim, uint32_t actor, const ss_op *op)
{
    machine *m = &sim->machines[actor];
    ss_cost cost = ss_work_cost(sim->costs, op, &m->fused_bytes[op->stream]);
    m->streams[SS_HOST_CLOCK].now += cost.host_seconds;
    double start = ready(m, op->stream).now;
    if (op->kind == SS_OP_COMPUTE) {
        cost.seconds += m->delay + sim->constants.kernel_slowdown *
                                       overlap(start, cost.seconds, m->talks_until);
        m->delay = 0;
    }
    occupy(sim, actor, op, 0, start + cost.seconds);
}

static ss_status sim_work(ss_backend *sim, uint32_t actor, const ss_op *op,
                          const ss_operand *operands, ss_error *err)
{
    (void)operands;
    (void)err;
    if (op->kind == SS_OP_SLEEP)
        occupy(sim, actor, op, 0, sim->machines[actor].streams[SS_HOST_CLOCK].now + op->seconds);
    else if (ss_op_is_queued(op) && op->work.bytes)
        run_kernel(sim, actor, op);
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

/* Kernels that are already queued have their times, so the next one pays for their slowing. */
static void disturb_kernels(const ss_backend *sim, machine *m, double start, double seconds)
{
    m->delay +=
        sim->constants.kernel_slowdown * overlap(start, seconds, m->streams[SS_STREAM_COMPUTE].now);
    m->talks_until = later(m->talks_until, start + seconds);
}

static ss_status sim_collective(ss_backend *sim, const ss_transfer *transfer, ss_error *err)
{
    (void)err;
    ss_cost cost = ss_collective_cost(sim->costs, transfer->op);
    const ss_member *end = transfer->members + transfer->member_count;
    double start = 0;
    for (const ss_member *member = transfer->members; member < end; member++) {
        machine *m = &sim->machines[member->actor];
        m->streams[SS_HOST_CLOCK].now += cost.host_seconds;
        start = later(start, ready(m, member->op->stream).now);
    }
    for (const ss_member *member = transfer->members; member < end; member++) {
        disturb_kernels(sim, &sim->machines[member->actor], start, cost.seconds);
        occupy(sim, member->actor, member->op, transfer->seq, start + cost.seconds);
    }
    if (transfer->count)
        ss_transport_move(sim->transport, transfer);
    return SS_OK;
}

static ss_status sim_record(ss_backend *sim, uint32_t actor, uint8_t stream, uint32_t event,
                            ss_error *err)
{
    (void)err;
    sim->machines[actor].events[event] = ready(&sim->machines[actor], stream).now;
    return SS_OK;
}

static ss_status sim_wait(ss_backend *sim, uint32_t actor, uint8_t stream, uint32_t event,
                          ss_error *err)
{
    (void)err;
    machine *m = &sim->machines[actor];
    m->streams[stream] = ready(m, stream);
    m->streams[stream].now = later(m->streams[stream].now, m->events[event]);
    return SS_OK;
}

static ss_status sim_synchronize(ss_backend *sim, uint32_t actor, ss_error *err)
{
    (void)err;
    machine *m = &sim->machines[actor];
    for (int stream = 0; stream < SS_STREAM_COUNT; stream++)
        m->streams[SS_HOST_CLOCK].now = ready(m, (uint8_t)stream).now;
    return SS_OK;
}

static ss_moment sim_clock(ss_backend *sim, uint32_t actor, uint8_t stream)
{
    return ready(&sim->machines[actor], stream);
}

static ss_status sim_assume(ss_arena *arena, const ss_job *job, ss_strings *list, ss_error *err)
{
    ss_constants constants = ss_fitted_constants();
    ss_hardware hardware;
    SS_TRY(ss_hardware_find(arena, job, &constants, &hardware, err));
    SS_EACH (assumption, hardware.assumptions)
        SS_PUSH(arena, *list, *assumption);
    return SS_OK;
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
                                       .clock = sim_clock,
                                       .assume = sim_assume};
