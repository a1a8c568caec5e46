#include "common/report/trace_args.h"

#include <inttypes.h>

#include "common/base/size.h"
#include "common/report/stack.h"

#define MOST_LISTED 32
/* Each kernel repeats them, so they are cut short. */
#define LONGEST_NAME 200
#define LONGEST_CALL_STACK 2000
#define LONGEST_KERNEL_STACK 400

const char *ss_kernel_name(const ss_op *op)
{
    static const char *const collectives[SS_COLLECTIVE_COUNT] = {
        [SS_ALL_GATHER] = "ncclDevKernel_AllGather",
        [SS_REDUCE_SCATTER] = "ncclDevKernel_ReduceScatter",
        [SS_ALL_REDUCE] = "ncclDevKernel_AllReduce",
        [SS_BROADCAST] = "ncclDevKernel_Broadcast",
        [SS_REDUCE] = "ncclDevKernel_Reduce",
        [SS_ALL_TO_ALL] = "ncclDevKernel_SendRecv",
        [SS_SEND] = "ncclDevKernel_SendRecv",
        [SS_RECV] = "ncclDevKernel_SendRecv",
        [SS_BARRIER] = "ncclDevKernel_AllReduce_barrier",
        [SS_OBJECT] = "ncclDevKernel_object"};
    static const char *const computations[] = {[SS_WORK_ELEMENTWISE] = "elementwise",
                                               [SS_WORK_GEMM] = "matmul",
                                               [SS_WORK_ATTENTION] = "attention"};
    switch (op->kind) {
    case SS_OP_CALL:
        return collectives[op->call.type];
    case SS_OP_COMPUTE:
        return computations[op->work.work];
    case SS_OP_SLEEP:
        return "wait";
    case SS_OP_COPY:
        return op->work.crosses_to_host ? "Memcpy (host and device)" : "copy";
    case SS_OP_UPDATE:
        return "optimizer update";
    case SS_OP_SQUARES:
    case SS_OP_CLIP:
        return "clip_grad_norm";
    case SS_OP_FILL:
    case SS_OP_ZERO:
        return "fill";
    default:
        return "gradient";
    }
}

static void write_name(ss_json *json, const char *key, const char *name)
{
    if (name)
        ss_json_string(json, key, ss_shorten(json->text->arena, name, LONGEST_NAME));
}

void ss_trace_write_origin(ss_json *json, const ss_plan *plan, const ss_op *op)
{
    const ss_origin *origin = ss_origin_of(plan, op);
    ss_json_string(json, "phase", ss_phase_name(origin->phase));
    write_name(json, "module", ss_equal(origin->unit, "") ? "the root" : origin->unit);
    write_name(json, "parameter", origin->parameter);
    write_name(json, "label", origin->label);
    if (!origin->stack.count)
        return;
    ss_arena *scratch = ss_arena_create();
    size_t most = op->kind == SS_OP_CALL ? LONGEST_CALL_STACK : LONGEST_KERNEL_STACK;
    ss_json_string(json, "Call stack", ss_stack_for_trace(scratch, &origin->stack, most));
    ss_arena_free(scratch);
}

/* Of ranks or of sizes. The profiler writes a list as a string too, and shortens it likewise. */
static void write_list(ss_json *json, const char *key, const uint32_t *ranks, const uint64_t *sizes,
                       uint32_t count)
{
    ss_text list = {.arena = json->text->arena};
    for (uint32_t i = 0; i < count; i++) {
        if (i == MOST_LISTED - 1 && count > MOST_LISTED) {
            ss_text_put(&list, ", ...");
            i = count - 1;
        }
        ss_text_printf(&list, "%s%" PRIu64, i ? ", " : "[", sizes ? sizes[i] : ranks[i]);
    }
    ss_text_put(&list, "]");
    ss_json_string(json, key, ss_text_string(&list));
}

static void write_peers(ss_json *json, const ss_comm *comm, uint32_t rank, const ss_call *call)
{
    if (ss_is_p2p(call->type) || ss_has_root(call->type))
        ss_json_count(json,
                      call->type == SS_SEND || call->type == SS_REDUCE ? "Dst Rank" : "Src Rank",
                      ss_comm_members(comm, rank)[call->peer]);
    if (ss_reduces(call->type))
        ss_json_string(json, "Reduce op", ss_reduction_name(call->reduction));
    if (!call->splits)
        return;
    bool has_both = call->type == SS_ALL_TO_ALL;
    if (has_both)
        write_list(json, "In split size", NULL, call->splits, comm->size);
    write_list(json, "Out split size", NULL, call->splits + (has_both ? comm->size : 0),
               comm->size);
}

static void write_call(ss_json *json, const ss_plan *plan, uint32_t rank,
                       const ss_activity *activity)
{
    static const char *const names[SS_COLLECTIVE_COUNT] = {[SS_ALL_GATHER] = "_allgather_base",
                                                           [SS_REDUCE_SCATTER] =
                                                               "_reduce_scatter_base",
                                                           [SS_ALL_REDUCE] = "allreduce",
                                                           [SS_BROADCAST] = "broadcast",
                                                           [SS_REDUCE] = "reduce",
                                                           [SS_ALL_TO_ALL] = "all_to_allv",
                                                           [SS_SEND] = "send",
                                                           [SS_RECV] = "recv",
                                                           [SS_BARRIER] = "barrier",
                                                           [SS_OBJECT] = "object"};
    const ss_op *op = &ss_plan_program(plan, rank)->ops.at[activity->op];
    const ss_comm *comm = ss_comm_of(plan, op);
    ss_json_string(json, "Collective name", names[op->call.type]);
    if (op->dtype)
        ss_json_string(json, "dtype", ss_dtype_scalar_name(op->dtype));
    ss_json_count(json, "In msg nelems", op->call.numel_in);
    ss_json_count(json, "Out msg nelems", op->call.numel_out);
    write_peers(json, comm, rank, &op->call);
    ss_json_count(json, "Group size", comm->size);
    ss_json_string(json, "Process Group Name", ss_format(json->text->arena, "%u", op->call.comm));
    write_name(json, "Process Group Description",
               ss_equal(comm->name, "world") ? "default_pg" : comm->name);
    write_list(json, "Process Group Ranks", ss_comm_members(comm, rank), NULL, comm->size);
    ss_json_count(json, "Seq", activity->seq);
    if (activity->is_stuck)
        ss_json_bool(json, "never ends", true);
}

void ss_trace_write_calls(ss_json *json, const ss_plan *plan, uint32_t rank,
                          const ss_activity *calls, size_t count)
{
    if (count == 1) {
        write_call(json, plan, rank, calls);
        return;
    }
    bool is_stuck = false;
    ss_json_string(json, "Collective name", "coalesced");
    ss_json_begin_array(json, "calls");
    for (size_t i = 0; i < count; i++) {
        ss_json_begin_object(json, NULL);
        write_call(json, plan, rank, &calls[i]);
        ss_json_end_object(json);
        is_stuck |= calls[i].is_stuck;
    }
    ss_json_end_array(json);
    if (is_stuck)
        ss_json_bool(json, "never ends", true);
}
