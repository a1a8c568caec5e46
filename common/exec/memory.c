/* An actor's buffers: blocks from the caching allocator, host memory, and the payload's storage. */
#include <string.h>

#include "common/base/size.h"
#include "common/payload/payload.h"

static ss_status driver_reserve(void *context, uint64_t bytes, uint64_t *address_out, ss_error *err)
{
    const ss_device *device = context;
    const ss_executor *x = device->actor->executor;
    return x->ops->reserve(x->backend, device->actor->index, device->index, bytes, address_out,
                           err);
}

static ss_status driver_release(void *context, uint64_t address, uint64_t bytes, ss_error *err)
{
    const ss_device *device = context;
    const ss_executor *x = device->actor->executor;
    return x->ops->release(x->backend, device->actor->index, device->index, address, bytes, err);
}

/* For each stream, the work queued on it so far. */
static ss_progress_vector queued_work(const ss_walker *walker, unsigned streams)
{
    ss_progress_vector queued = {0};
    for (int stream = 0; stream < SS_STREAM_COUNT; stream++)
        if (streams & 1U << stream)
            queued.of[stream] = walker->order.streams[stream].of[stream];
    return queued;
}

static ss_status driver_synchronize(void *context, ss_error *err)
{
    const ss_device *device = context;
    const ss_executor *x = device->actor->executor;
    SS_TRY(x->ops->synchronize(x->backend, device->actor->index, err));
    ss_progress_vector queued = queued_work(device->actor->walker, ~0U);
    ss_allocator_completed(device->allocator, queued.of);
    return SS_OK;
}

static uint32_t device_count(const ss_actor *actor)
{
    return actor->executor->plan->job->cluster.gpus_per_rank;
}

void ss_memory_open(ss_actor *actor)
{
    ss_executor *x = actor->executor;
    const ss_job *job = x->plan->job;
    actor->buffers = SS_NEW(x->scratch, ss_buffer_state, actor->walker->program->buffer_count);
    actor->devices = SS_NEW(x->scratch, ss_device, device_count(actor));
    if (!x->run)
        actor->host_peaks = SS_NEW(x->scratch, ss_host_memory, job->program.count + 1);
    for (uint32_t i = 0; i < device_count(actor); i++) {
        ss_device *device = &actor->devices[i];
        ss_driver driver = {device, driver_reserve, driver_release, driver_synchronize};
        *device = (ss_device){.actor = actor, .index = (uint8_t)i};
        device->allocator = ss_allocator_create(x->scratch, driver, job->env.max_split_bytes,
                                                job->env.expandable_segments);
    }
    ss_memory_begin_action(actor, 0);
}

/* After a failure work may still be queued, so the backend frees what is left as it closes. */
void ss_memory_close(ss_actor *actor)
{
    ss_executor *x = actor->executor;
    for (uint32_t i = 0; i < actor->walker->program->buffer_count; i++) {
        const ss_buffer_state *buffer = &actor->buffers[i];
        if (buffer->data)
            SS_ISSUE(x, x->ops->unmap(x->backend, actor->index, buffer->alloc->device, buffer->data,
                                      x->err));
    }
    for (uint32_t i = 0; i < device_count(actor); i++)
        SS_ISSUE(x, ss_allocator_destroy(actor->devices[i].allocator, x->err));
}

static ss_gpu_memory gpu_memory(const ss_device *device)
{
    const ss_allocator_stats *stats = ss_allocator_statistics(device->allocator);
    ss_gpu_memory memory = {.allocated = stats->allocated, .reserved = stats->reserved};
    memcpy(memory.by_use, device->by_use, sizeof memory.by_use);
    return memory;
}

static void note_gpu_peak(const ss_device *device, uint32_t action, ss_phase phase)
{
    ss_action_memory *record = &device->actor->executor->outcome->actions[action];
    const ss_allocator_stats *stats = ss_allocator_statistics(device->allocator);
    record->peak_reserved = ss_max(record->peak_reserved, stats->reserved);
    if (stats->allocated > record->peak.allocated) {
        record->peak = gpu_memory(device);
        record->peak_phase = phase;
    }
}

static void note_host_peak(ss_actor *actor, uint32_t action)
{
    if (actor->host_peaks && actor->host.bytes > actor->host_peaks[action].bytes)
        actor->host_peaks[action] = actor->host;
}

void ss_memory_begin_action(ss_actor *actor, uint32_t action)
{
    actor->executor->outcome->actions[action].reached = true;
    note_host_peak(actor, action);
    for (uint32_t i = 0; i < device_count(actor); i++)
        note_gpu_peak(&actor->devices[i], action, SS_PHASE_SCRIPT);
}

static void note_refusal(ss_actor *actor, const ss_op *op, uint64_t bytes)
{
    ss_shortage *shortage = &actor->shortage;
    actor->halted = !op->alloc.only_warns;
    actor->halted_at = (size_t)(op - actor->walker->program->ops.at);
    if (shortage->refused.count && shortage->refused.at[0].op->action != op->action)
        return;
    if (!shortage->refused.count)
        shortage->memory = gpu_memory(&actor->devices[op->device]);
    shortage->fatal = actor->halted;
    SS_PUSH(actor->executor->arena, shortage->refused, (ss_refusal){op, bytes});
}

/* False if the GPU refuses. */
static bool take_block(ss_actor *actor, const ss_op *op, ss_buffer_state *buffer)
{
    ss_executor *x = actor->executor;
    ss_device *device = &actor->devices[op->device];
    uint64_t asked = 0;
    SS_ISSUE(x, ss_allocator_take(device->allocator, op->alloc.bytes, op->stream, &buffer->block,
                                  &asked, x->err));
    if (x->status != SS_OK)
        return false;
    if (!buffer->block) {
        note_refusal(actor, op, asked);
        return false;
    }
    device->by_use[op->alloc.use] += ss_block_bytes(buffer->block);
    note_gpu_peak(device, op->action, op->phase);
    return true;
}

static void map_data(ss_actor *actor, const ss_op *op, ss_buffer_state *buffer)
{
    ss_executor *x = actor->executor;
    bool is_real = x->ops->is_hardware && op->device != SS_HOST;
    uint64_t bytes = is_real ? op->alloc.bytes : ss_payload_bytes(actor, op);
    uint64_t address = buffer->block ? ss_block_address(buffer->block) : 0;
    if (bytes)
        SS_ISSUE(x, x->ops->map(x->backend, actor->index, op->device, address, bytes, &buffer->data,
                                x->err));
}

void ss_memory_allocate(ss_actor *actor, const ss_op *op)
{
    ss_buffer_state *buffer = &actor->buffers[op->buffers[0]];
    *buffer = (ss_buffer_state){0};
    if (op->device == SS_HOST) {
        actor->host.bytes += op->alloc.bytes;
        actor->host.by_use[op->alloc.use] += op->alloc.bytes;
        note_host_peak(actor, op->action);
    } else if (op->alloc.bytes && !take_block(actor, op, buffer)) {
        return;
    }
    buffer->alloc = op;
    if (actor->executor->run)
        map_data(actor, op, buffer);
}

void ss_memory_free(ss_actor *actor, const ss_op *op)
{
    ss_executor *x = actor->executor;
    ss_buffer_state *buffer = &actor->buffers[op->buffers[0]];
    const ss_op *alloc = buffer->alloc;
    if (!alloc)
        return; /* it was refused with a warning */
    if (buffer->data)
        SS_ISSUE(x, x->ops->unmap(x->backend, actor->index, alloc->device, buffer->data, x->err));
    if (alloc->device == SS_HOST) {
        actor->host.bytes -= alloc->alloc.bytes;
        actor->host.by_use[alloc->alloc.use] -= alloc->alloc.bytes;
    } else if (buffer->block) {
        ss_device *device = &actor->devices[alloc->device];
        ss_progress_vector busy = queued_work(actor->walker, op->free.other_streams);
        bool is_idle = ss_vector_covers(&actor->walker->order.host, &busy);
        device->by_use[alloc->alloc.use] -= ss_block_bytes(buffer->block);
        ss_allocator_give(device->allocator, buffer->block, is_idle ? NULL : busy.of);
    }
    *buffer = (ss_buffer_state){0};
}

void ss_memory_host_waited(ss_actor *actor)
{
    for (uint32_t i = 0; i < device_count(actor); i++)
        ss_allocator_completed(actor->devices[i].allocator, actor->walker->order.host.of);
}

void ss_memory_empty_cache(ss_actor *actor)
{
    ss_executor *x = actor->executor;
    for (uint32_t i = 0; i < device_count(actor); i++)
        SS_ISSUE(x, ss_allocator_empty_cache(actor->devices[i].allocator, x->err));
}
