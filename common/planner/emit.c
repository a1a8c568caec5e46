#include "common/planner/emit.h"

#include <string.h>

#include "common/base/indices.h"
#include "common/base/size.h"

#define SCRATCH_EVENT 0 /* recorded and waited for at once */

static ss_op *emit_from(ss_planner *p, ss_op_kind kind, uint32_t origin)
{
    ss_op *op = &p->discarded;
    if (p->program->ops.count >= p->op_budget)
        p->stopped = true;
    if (!p->stopped) {
        SS_PUSH(p->arena, p->program->ops, p->discarded);
        op = ss_last_op(p);
    }
    memset(op, 0, sizeof *op); /* padding too, as ss_repeat() compares bytes */
    op->kind = (uint8_t)kind;
    op->stream = p->stream;
    op->device = p->device;
    op->origin = origin;
    op->section = p->action;
    ss_clear_indices(op->buffers, SS_OP_BUFFERS);
    return op;
}

ss_op *ss_emit_op(ss_planner *p, ss_op_kind kind)
{
    ss_origin_key key = {.module = p->module, .parameter = p->parameter, .phase = p->phase};
    return emit_from(p, kind, ss_intern_origin(p->origins, &key, NULL));
}

ss_op *ss_last_op(ss_planner *p)
{
    return p->stopped ? &p->discarded : &p->program->ops.at[p->program->ops.count - 1];
}

static int32_t append_layout(ss_planner *p, const ss_layout *layout, uint64_t signature)
{
    ss_layout copy = *layout;
    copy.entries.at = SS_NEW(p->arena, ss_entry, layout->entries.count);
    copy.entries.capacity = 0;
    for (size_t i = 0; i < layout->entries.count; i++)
        copy.entries.at[i] = layout->entries.at[i];
    SS_PUSH(p->arena, p->annotation->layouts, copy);
    SS_PUSH(p->scratch, p->signatures, signature);
    return (int32_t)p->signatures.count - 1;
}

int32_t ss_add_layout(ss_planner *p, const ss_layout *layout)
{
    uint64_t signature = ss_layout_signature(layout);
    if (!layout->entries.count)
        return SS_NONE;
    ss_indices *known = &p->layouts_from[layout->entries.at[0].weight];
    SS_EACH (index, *known)
        if (p->signatures.at[*index] == signature)
            return *index;
    int32_t index = append_layout(p, layout, signature);
    SS_PUSH(p->scratch, *known, index);
    return index;
}

int32_t ss_layout_of_weight(ss_planner *p, int32_t weight)
{
    uint64_t numel = ss_parameter(p, weight)->numel;
    ss_entry entry = {.weight = weight, .numel = numel, .chunk = numel};
    return ss_add_layout(p,
                         &(ss_layout){.entries = {&entry, 1, 0}, .parts = 1, .part_numel = numel});
}

/* Always the lowest free number, so that like rounds of a loop come out alike. */
static int32_t take_number(ss_planner *p)
{
    size_t word = p->first_open_word;
    while (word < p->used_numbers.count && p->used_numbers.at[word] == UINT64_MAX)
        word++;
    if (word == p->used_numbers.count)
        SS_PUSH(p->scratch, p->used_numbers, 0);
    p->first_open_word = word;
    size_t bit = (size_t)__builtin_ctzll(~p->used_numbers.at[word]);
    p->used_numbers.at[word] |= UINT64_C(1) << bit;
    if (word * 64 + bit == p->buffers.count) {
        SS_PUSH(p->scratch, p->buffers, (ss_live_buffer){0});
        p->program->buffer_count = (uint32_t)p->buffers.count;
    }
    return (int32_t)(word * 64 + bit);
}

static int32_t allocate(ss_planner *p, ss_use use, ss_dtype dtype, uint64_t numel, int32_t layout)
{
    int32_t buffer = take_number(p);
    uint64_t bytes = ss_mul(numel, ss_dtype_bytes(dtype));
    p->buffers.at[buffer] = (ss_live_buffer){.holders = 1,
                                             .device = p->device,
                                             .stream = p->stream,
                                             .dtype = dtype,
                                             .layout = layout,
                                             .numel = numel,
                                             .bytes = bytes};
    ss_op *op = ss_emit_op(p, SS_OP_ALLOC);
    op->buffers[0] = buffer;
    op->dtype = (uint8_t)dtype;
    op->alloc.bytes = bytes;
    op->alloc.layout = layout;
    op->alloc.use = (uint8_t)use;
    return buffer;
}

int32_t ss_alloc_plain(ss_planner *p, ss_use use, ss_dtype dtype, uint64_t numel)
{
    return allocate(p, use, dtype, numel, SS_NONE);
}

int32_t ss_alloc_part(ss_planner *p, ss_use use, ss_dtype dtype, int32_t layout)
{
    const ss_layout *contents = &p->annotation->layouts.at[layout];
    uint32_t part = ss_plan_part(p->plan, contents, p->rank);
    return allocate(p, use, dtype, ss_layout_part_numel(contents, part), layout);
}

int32_t ss_alloc_whole(ss_planner *p, ss_use use, ss_dtype dtype, int32_t layout)
{
    int32_t buffer =
        allocate(p, use, dtype, ss_layout_numel(&p->annotation->layouts.at[layout]), layout);
    ss_last_op(p)->alloc.whole = true;
    return buffer;
}

void ss_enlarge(ss_planner *p, int32_t buffer, uint64_t bytes)
{
    ss_last_op(p)->alloc.bytes = p->buffers.at[buffer].bytes =
        ss_max(bytes, p->buffers.at[buffer].bytes);
}

int32_t ss_share(ss_planner *p, int32_t buffer)
{
    if (buffer != SS_NONE)
        p->buffers.at[buffer].holders++;
    return buffer;
}

static void emit_on_buffer(ss_planner *p, ss_op_kind kind, int32_t buffer, ss_stream stream)
{
    ss_op *op = ss_emit_op(p, kind);
    op->buffers[0] = buffer;
    op->device = ss_buffer(p, buffer)->device;
    op->stream = (uint16_t)stream;
}

void ss_drop(ss_planner *p, int32_t *buffer)
{
    int32_t number = *buffer;
    *buffer = SS_NONE;
    if (number == SS_NONE)
        return;
    ss_live_buffer *live = &p->buffers.at[number];
    SS_INVARIANT(live->holders > 0);
    if (--live->holders)
        return;
    for (unsigned others = live->other_streams; others; others &= others - 1)
        emit_on_buffer(p, SS_OP_RECORD_STREAM, number, (ss_stream)__builtin_ctz(others));
    emit_on_buffer(p, SS_OP_FREE, number, live->stream);
    p->used_numbers.at[number / 64] &= ~(UINT64_C(1) << number % 64);
    p->first_open_word = ss_min(p->first_open_word, (size_t)number / 64);
}

void ss_record_stream(ss_planner *p, int32_t buffer, ss_stream stream)
{
    if (buffer != SS_NONE && ss_buffer(p, buffer)->stream != stream)
        p->buffers.at[buffer].other_streams |= 1U << stream;
}

void ss_keep(ss_planner *p, int32_t buffer)
{
    SS_PUSH(p->scratch, p->kept, buffer);
}

void ss_drop_kept(ss_planner *p, size_t from)
{
    for (size_t i = from; i < p->kept.count; i++)
        ss_drop(p, &p->kept.at[i]);
    p->kept.count = from;
}

ss_op *ss_emit_elements(ss_planner *p, ss_op_kind kind, int32_t target, int32_t source)
{
    ss_op *op = ss_emit_op(p, kind);
    op->buffers[0] = target;
    op->buffers[1] = source;
    uint64_t numel = UINT64_MAX;
    uint64_t width = 0;
    bool on_host = true;
    for (int i = 0; i < 2; i++) {
        if (op->buffers[i] == SS_NONE)
            continue;
        const ss_live_buffer *buffer = ss_buffer(p, op->buffers[i]);
        numel = ss_min(numel, buffer->numel);
        width += ss_dtype_bytes(buffer->dtype);
        on_host &= buffer->device == SS_HOST;
        op->work.crosses_to_host |= buffer->device == SS_HOST;
    }
    op->work.bytes = ss_mul(numel, width);
    op->work.crosses_to_host &= !on_host;
    if (on_host)
        op->device = SS_HOST;
    return op;
}

void ss_fill_weights(ss_planner *p, int32_t buffer, bool has_values)
{
    ss_emit_elements(p, SS_OP_FILL, buffer, SS_NONE)->work.placeholder = !has_values;
}

ss_op *ss_copy(ss_planner *p, int32_t target, int32_t source)
{
    return ss_emit_elements(p, SS_OP_COPY, target, source);
}

void ss_accumulate(ss_planner *p, int32_t *total, int32_t addend)
{
    if (*total == SS_NONE) {
        *total = addend;
        return;
    }
    ss_copy(p, *total, addend)->work.accumulate = true;
    ss_drop(p, &addend);
}

/* `layout` is that of the call's output, or SS_NONE. */
static ss_op *emit_call(ss_planner *p, ss_collective type, ss_group_kind group, int32_t layout)
{
    ss_origin_key key = {.module = p->module,
                         .parameter = p->parameter,
                         .phase = p->phase,
                         .purpose = type == SS_ALL_GATHER ? SS_CALL_GATHERS : SS_CALL_OTHER};
    bool in_backward = p->phase == SS_PHASE_BACKWARD;
    const ss_layout *carried = NULL;
    if (layout != SS_NONE &&
        (p->phase == SS_PHASE_INIT || (in_backward && p->job->parallel.api == SS_DDP))) {
        carried = &p->annotation->layouts.at[layout];
        key.carried = p->signatures.at[layout];
    }
    ss_op *op = emit_from(p, SS_OP_CALL, ss_intern_origin(p->origins, &key, carried));
    op->call.type = (uint8_t)type;
    op->call.comm = (uint16_t)group;
    op->call.per_step = in_backward && type != SS_ALL_GATHER;
    return op;
}

ss_op *ss_call_group(ss_planner *p, ss_collective type, ss_group_kind group, int32_t output,
                     int32_t input)
{
    const ss_live_buffer *whole = ss_buffer(p, type == SS_REDUCE_SCATTER ? input : output);
    ss_op *op = emit_call(p, type, group, ss_buffer(p, output)->layout);
    op->buffers[0] = output;
    op->buffers[1] = input;
    op->dtype = (uint8_t)whole->dtype;
    op->call.numel_in = ss_buffer(p, input)->numel;
    op->call.numel_out = ss_buffer(p, output)->numel;
    if (type == SS_ALL_GATHER && input == output)
        op->call.numel_in /= p->plan->comms.at[group].size;
    if (whole->layout != SS_NONE)
        op->call.signature = p->signatures.at[whole->layout];
    return op;
}

ss_op *ss_call_small(ss_planner *p, ss_collective type, ss_group_kind group, ss_dtype dtype,
                     uint64_t numel_in)
{
    uint64_t numel = ss_mul(numel_in, type == SS_ALL_GATHER ? p->plan->comms.at[group].size : 1);
    int32_t buffer = ss_alloc_plain(p, SS_USE_COMMUNICATION, dtype, numel);
    ss_call_group(p, type, group, buffer, buffer);
    ss_drop(p, &buffer);
    return p->stopped ? &p->discarded : ss_last_op(p) - 1;
}

void ss_call_blocking(ss_planner *p, ss_collective type, ss_group_kind group)
{
    emit_call(p, type, group, SS_NONE);
    ss_host_wait_stream(p, p->stream);
}

uint32_t ss_new_events(ss_planner *p, size_t count)
{
    p->program->event_count += (uint32_t)count;
    return p->program->event_count - (uint32_t)count;
}

static void emit_event(ss_planner *p, ss_op_kind kind, ss_stream stream, uint32_t event)
{
    ss_op *op = ss_emit_op(p, kind);
    op->stream = (uint16_t)stream;
    op->event = event;
}

void ss_record(ss_planner *p, ss_stream stream, uint32_t event)
{
    emit_event(p, SS_OP_RECORD, stream, event);
}

void ss_wait(ss_planner *p, ss_stream stream, uint32_t event)
{
    emit_event(p, SS_OP_WAIT, stream, event);
}

void ss_wait_stream(ss_planner *p, ss_stream waiter, ss_stream other)
{
    if (waiter == other)
        return;
    ss_record(p, other, SCRATCH_EVENT);
    ss_wait(p, waiter, SCRATCH_EVENT);
}

void ss_host_wait_stream(ss_planner *p, ss_stream stream)
{
    ss_record(p, stream, SCRATCH_EVENT);
    emit_event(p, SS_OP_HOST_WAIT, stream, SCRATCH_EVENT);
}

ss_fault ss_new_fault(ss_fault_kind kind, int32_t module, int32_t parameter)
{
    return (ss_fault){.kind = kind,
                      .module = module,
                      .unit_module = SS_NONE,
                      .parameter = parameter,
                      .other = SS_NONE};
}

static ss_exception exception_for(const ss_planner *p, const ss_fault *fault)
{
    switch (fault->kind) {
    case SS_FAULT_STALE_VIEW:
    case SS_FAULT_FREED_STORAGE:
    case SS_FAULT_FLAT_SHARD:
    case SS_FAULT_DTENSOR:
        return (ss_exception){.kind = SS_RAISES_SHARDED_ACCESS,
                              .module = p->model->modules.at[fault->module].name};
    case SS_FAULT_MIXED_TENSOR:
        return (ss_exception){.kind = SS_RAISES_MIXED_TENSOR,
                              .module = p->model->modules.at[fault->module].name};
    case SS_FAULT_LOCAL_SLICE:
        return (ss_exception){.kind = SS_RAISES_INVALID_CONFIG,
                              .module = p->model->modules.at[fault->module].name};
    default:
        return (ss_exception){.kind = SS_RAISES_INVALID_CONFIG};
    }
}

void ss_raise(ss_planner *p, ss_fault fault)
{
    if (p->stopped)
        return;
    ss_emit_op(p, SS_OP_RAISE)->exception = (uint32_t)p->plan->exceptions.count;
    SS_PUSH(p->arena, p->plan->exceptions, exception_for(p, &fault));
    p->annotation->fault = fault;
    p->stopped = true;
}

/* Wrap the operations from `start` to the end in a loop. */
static void make_loop(ss_planner *p, size_t start, uint64_t count)
{
    ss_emit_op(p, SS_OP_END_LOOP);
    ss_emit_op(p, SS_OP_LOOP)->repeat = count;
    if (p->stopped)
        return;
    ss_op *ops = p->program->ops.at;
    ss_op loop = *ss_last_op(p);
    memmove(&ops[start + 1], &ops[start], (p->program->ops.count - 1 - start) * sizeof *ops);
    ops[start] = loop;
}

void ss_repeat(ss_planner *p, uint64_t count, void (*body)(ss_planner *p, const void *context),
               const void *context)
{
    size_t previous = 0;
    for (uint64_t done = 0; done < count && !p->stopped;) {
        size_t start = p->program->ops.count;
        body(p, context);
        size_t length = p->program->ops.count - start;
        const ss_op *ops = p->program->ops.at;
        if (++done > 1 && done < count && length == start - previous &&
            /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-*): padding is zeroed */
            (!length || !memcmp(&ops[previous], &ops[start], length * sizeof *ops))) {
            if (length)
                make_loop(p, start, count - done + 1);
            return;
        }
        previous = start;
    }
}
