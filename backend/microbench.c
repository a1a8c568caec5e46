#include "backend/microbench.h"

#include "backend/comms.h"
#include "backend/launch.h"
#include "backend/storage.h"
#include "backend/watch.h"
#include "backend/work_queue.h"
#include "common/base/size.h"

#define REPEATS 10
#define SMALL_BYTES 16 /* from each rank, where latency is all */

typedef struct trial {
    ss_backend *backend;
    char *device;        /* four quarters */
    void *pinned;        /* one */
    uint64_t quarter;    /* bytes */
    cudaEvent_t *stamps; /* two */
    ss_dtype dtype;      /* of the next product */
    const void *source;  /* of the next copy */
    ss_nccl_call call;   /* the next collective */
} trial;

typedef ss_status piece_of_work(trial *t, ss_error *err);

/* Of the largest square fp32 matrix in a quarter. */
static uint32_t matrix_side(const trial *t)
{
    uint32_t side = 1;
    while (4 * sizeof(float) * side * side <= t->quarter)
        side *= 2;
    return side;
}

static ss_status multiply(trial *t, ss_error *err)
{
    uint32_t side = matrix_side(t);
    ss_op op = {.dtype = t->dtype, .work = {.m = side, .n = side, .k = side, .batch = 1}};
    ss_operand operands[] = {{t->device, t->quarter},
                             {t->device + 2 * t->quarter, t->quarter},
                             {t->device + 3 * t->quarter, t->quarter}};
    return ss_launch_compute(t->backend, &op, operands, err);
}

static ss_status copy(trial *t, ss_error *err)
{
    return ss_launch_copy(t->backend, SS_DEFAULT_STREAM, t->device, t->source, t->quarter, err);
}

static ss_status communicate(trial *t, ss_error *err)
{
    return ss_comms_call(t->backend, &t->call, err);
}

static ss_status fill_with_noise(trial *t, ss_error *err)
{
    ss_op op = {.work = {.bytes = 4 * t->quarter}};
    ss_operand operands[] = {{t->device, 4 * t->quarter}, {0}, {0}};
    return ss_launch_compute(t->backend, &op, operands, err);
}

/* A long product keeps the GPU busy while the host queues the rest, so no launch is timed. One
 * untimed piece then brings the ranks of a collective together. */
static ss_status time_work(trial *t, piece_of_work *work, double *seconds_out, ss_error *err)
{
    SS_TRY(work(t, err));
    trial ballast = *t;
    ballast.dtype = SS_FP32;
    SS_TRY(multiply(&ballast, err));
    SS_TRY(work(t, err));
    SS_TRY(ss_stamp(t->backend, &t->stamps[0], SS_DEFAULT_STREAM, err));
    for (int i = 0; i < REPEATS; i++)
        SS_TRY(work(t, err));
    SS_TRY(ss_stamp(t->backend, &t->stamps[1], SS_DEFAULT_STREAM, err));
    SS_TRY(ss_await_event(t->backend, t->stamps[1], err));
    SS_TRY(ss_seconds_between(t->stamps[0], t->stamps[1], seconds_out, err));
    *seconds_out /= REPEATS;
    return SS_OK;
}

static ss_status take_trial(trial *t, ss_trial which, piece_of_work *work, double amount,
                            ss_error *err)
{
    double seconds = 0;
    SS_TRY(time_work(t, work, &seconds, err));
    t->backend->health.speeds[which] = seconds > 0 ? amount / seconds : 0;
    return SS_OK;
}

static ss_status time_gpu(trial *t, ss_error *err)
{
    double side = matrix_side(t);
    double flops = 2 * side * side * side;
    t->dtype = SS_FP32;
    SS_TRY(take_trial(t, SS_TRIAL_FP32, multiply, flops, err));
    t->dtype = ss_here()->has_bf16 ? SS_BF16 : SS_FP16;
    SS_TRY(take_trial(t, SS_TRIAL_HALF, multiply, flops, err));
    t->source = t->device + t->quarter;
    SS_TRY(take_trial(t, SS_TRIAL_MEMORY, copy, 2 * (double)t->quarter, err));
    t->source = t->pinned;
    return take_trial(t, SS_TRIAL_HOST_LINK, copy, (double)t->quarter, err);
}

/* The call's whole buffer is as near to `bytes` as equal parts allow. Returns its size. */
static double prepare_call(trial *t, ss_collective type, uint32_t comm, uint32_t ranks,
                           uint64_t bytes)
{
    SS_INVARIANT(ranks > 0);
    uint64_t part = ss_max(bytes / ranks / SMALL_BYTES, 1) * SMALL_BYTES;
    t->call = (ss_nccl_call){.type = type,
                             .comm = comm,
                             .ranks = ranks,
                             .dtype = SS_FP32,
                             .count = part * ranks / sizeof(float),
                             .output = t->device,
                             .input = t->device + t->quarter};
    return (double)(part * ranks);
}

static ss_status time_link(trial *t, ss_collective type, uint32_t ranks, ss_link_speed *speed_out,
                           ss_error *err)
{
    double small_seconds = 0;
    double large_seconds = 0;
    double small = prepare_call(t, type, t->backend->microbench_comm, ranks, 0);
    SS_TRY(time_work(t, communicate, &small_seconds, err));
    double large = prepare_call(t, type, t->backend->microbench_comm, ranks, t->quarter);
    SS_TRY(time_work(t, communicate, &large_seconds, err));
    if (ranks > 1 && large_seconds > small_seconds)
        *speed_out = (ss_link_speed){small_seconds, ss_bus_factor(type, ranks) * (large - small) /
                                                        (large_seconds - small_seconds)};
    return SS_OK;
}

/* In a communicator of their own, so that the job's hold no more memory than they would. */
static ss_status time_links(trial *t, uint32_t colour, uint32_t ranks, ss_link_profile *links_out,
                            ss_error *err)
{
    SS_TRY(ss_comms_split(t->backend, t->backend->microbench_comm, (int)colour,
                          (int)ss_here()->rank, err));
    SS_TRY(time_link(t, SS_ALL_GATHER, ranks, &links_out->all_gather, err));
    SS_TRY(time_link(t, SS_REDUCE_SCATTER, ranks, &links_out->reduce_scatter, err));
    SS_TRY(time_link(t, SS_ALL_REDUCE, ranks, &links_out->all_reduce, err));
    links_out->ranks = ranks > 1 ? ranks : 0;
    return ss_comms_finish(t->backend, t->backend->microbench_comm, err);
}

static ss_status time_all_links(trial *t, ss_error *err)
{
    ss_backend *backend = t->backend;
    const ss_site *here = ss_here();
    uint32_t world = backend->setup.peers->count;
    SS_TRY(time_links(t, here->node_leader, here->node_ranks, &backend->inside_node, err));
    backend->health.speeds[SS_TRIAL_NODE_LINKS] = backend->inside_node.all_gather.bus_bytes_per_s;
    return here->node_ranks < world ? time_links(t, 0, world, &backend->between_nodes, err) : SS_OK;
}

/* A bit for each type of NCCL call that some rank makes in groups of that kind. */
static unsigned calls_made(const ss_plan *plan, uint32_t kind)
{
    unsigned types = 0;
    SS_EACH (program, plan->programs)
        SS_EACH (op, program->ops)
            if (op->kind == SS_OP_CALL && op->call.comm == kind)
                types |= 1U << (op->call.type <= SS_BROADCAST ? op->call.type : SS_ALL_REDUCE);
    return types;
}

/* NCCL connects ranks when it first uses an algorithm, and picks that by size. */
static ss_status connect_group(trial *t, uint32_t kind, ss_error *err)
{
    const ss_plan *plan = t->backend->setup.plan;
    const ss_comm *comm = &plan->comms.at[kind];
    uint32_t rank = ss_here()->rank;
    unsigned types = calls_made(plan, kind);
    bool holds = ss_comm_holds(comm, rank);
    if (!types)
        return SS_OK;
    SS_TRY(ss_comms_split(t->backend, kind,
                          holds ? (int)ss_comm_instance(comm, rank) : NCCL_SPLIT_NOCOLOR,
                          holds ? (int)ss_comm_index(comm, rank) : 0, err));
    for (ss_collective type = 0; type <= SS_BROADCAST; type++) {
        for (int large = 0; large < 2 && (types >> type & 1); large++) {
            prepare_call(t, type, kind, comm->size, large ? t->quarter : 0);
            SS_TRY(holds ? communicate(t, err) : ss_lockstep_meet(t->backend, err));
        }
    }
    return ss_await_streams(t->backend, err);
}

static ss_status run_trials(trial *t, ss_error *err)
{
    SS_TRY(fill_with_noise(t, err));
    SS_TRY(time_gpu(t, err));
    if (t->backend->wants_profile)
        SS_TRY(time_all_links(t, err));
    for (uint32_t kind = 0; kind < t->backend->setup.plan->comms.count; kind++)
        SS_TRY(connect_group(t, kind, err));
    return SS_OK;
}

/* The same on all ranks: 256 MiB, far above any cache, and less on small GPUs. */
static ss_status agree_on_quarter(ss_backend *backend, uint64_t *bytes_out, ss_error *err)
{
    uint64_t halvings = 0;
    while ((256 * SS_MIB >> halvings) > ss_max(ss_here()->capacity / 256, 256 * SS_KIB))
        halvings++;
    SS_TRY(ss_lockstep_meet(backend, err));
    backend->setup.peers->max(&halvings, 1);
    *bytes_out = 256 * SS_MIB >> halvings;
    return SS_OK;
}

ss_status ss_microbench_run(ss_backend *backend, ss_error *err)
{
    cudaEvent_t stamps[2] = {NULL, NULL};
    trial t = {.backend = backend, .stamps = stamps};
    void *device = NULL;
    SS_TRY(agree_on_quarter(backend, &t.quarter, err));
    SS_TRY(ss_storage_require(backend, 4 * t.quarter, &device, err));
    SS_TRY(ss_storage_pin(backend, t.quarter, &t.pinned, err));
    t.device = device;
    ss_status status = run_trials(&t, err);
    ss_event_destroy(stamps[0]);
    ss_event_destroy(stamps[1]);
    SS_TRY(status);
    ss_storage_unpin(backend, t.pinned);
    SS_TRY(ss_storage_free_spare(backend, err));
    return ss_storage_free(backend, device, err);
}
