#include "backend/memory.h"

#include "backend/watch.h"
#include "common/base/size.h"

#define SLAB_CELLS 32768
#define MOST_SPARE_PINNED_BYTES (2 * SS_GIB)

ss_status ss_memory_try(ss_backend *backend, uint64_t bytes, void **data_out, ss_error *err)
{
    void *data = NULL;
    cudaError_t result = cudaMalloc(&data, bytes);
    if (result == cudaErrorMemoryAllocation) {
        cudaGetLastError();
        *data_out = NULL;
        return SS_OK;
    }
    SS_TRY(ss_cuda_status("cudaMalloc", result, err));
    SS_PUSH(backend->setup.arena, backend->memory.device, (ss_allocation){data, bytes});
    *data_out = data;
    return SS_OK;
}

ss_status ss_memory_take(ss_backend *backend, uint64_t bytes, void **data_out, ss_error *err)
{
    SS_TRY(ss_memory_try(backend, bytes, data_out, err));
    return *data_out ? SS_OK : ss_cuda_status("cudaMalloc", cudaErrorMemoryAllocation, err);
}

ss_status ss_memory_free(ss_backend *backend, void *data, ss_error *err)
{
    ss_memory *memory = &backend->memory;
    SS_TRY(ss_memory_settle(backend, err)); /* cudaFree() would wait as well, but for ever */
    SS_EACH (allocation, memory->device) {
        if (allocation->data == data) {
            *allocation = memory->device.at[--memory->device.count];
            break;
        }
    }
    return SS_CUDA(cudaFree, data);
}

uint64_t ss_memory_held(const ss_backend *backend)
{
    uint64_t bytes = 0;
    SS_EACH (allocation, backend->memory.device)
        bytes += allocation->bytes;
    return bytes;
}

ss_status ss_memory_cells(ss_backend *backend, uint64_t count, uint64_t **cells_out, ss_error *err)
{
    ss_memory *memory = &backend->memory;
    if (!memory->cells || count > memory->cell_count) {
        uint64_t slab_cells = ss_max(count, SLAB_CELLS);
        uint64_t bytes = slab_cells * sizeof(uint64_t);
        void *slab = NULL;
        SS_TRY(ss_memory_take(backend, bytes, &slab, err));
        SS_TRY(SS_CUDA(cudaMemsetAsync, slab, 0, bytes, backend->streams[SS_STREAM_COMPUTE]));
        SS_TRY(ss_memory_settle(backend, err));
        memory->cells = slab;
        memory->cell_count = slab_cells;
    }
    *cells_out = memory->cells;
    memory->cells += count;
    memory->cell_count -= count;
    return SS_OK;
}

ss_status ss_memory_settle(ss_backend *backend, ss_error *err)
{
    SS_TRY(ss_await_streams(backend, err));
    SS_EACH (block, backend->memory.pinned)
        if (block->state == SS_PINNED_RETIRED)
            block->state = SS_PINNED_IDLE;
    return SS_OK;
}

static void *reuse_pinned(ss_memory *memory, uint64_t bytes)
{
    SS_EACH (block, memory->pinned) {
        if (block->state == SS_PINNED_IDLE && block->bytes == bytes) {
            block->state = SS_PINNED_USED;
            memory->spare_pinned_bytes -= bytes;
            return block->data;
        }
    }
    return NULL;
}

ss_status ss_memory_free_spare(ss_backend *backend, ss_error *err)
{
    ss_memory *memory = &backend->memory;
    SS_TRY(ss_memory_settle(backend, err));
    for (size_t i = memory->pinned.count; i-- > 0;) {
        ss_allocation block = memory->pinned.at[i];
        if (block.state != SS_PINNED_IDLE)
            continue;
        memory->pinned.at[i] = memory->pinned.at[--memory->pinned.count];
        memory->spare_pinned_bytes -= block.bytes;
        SS_TRY(SS_CUDA(cudaFreeHost, block.data));
    }
    return SS_OK;
}

ss_status ss_memory_pin(ss_backend *backend, uint64_t bytes, void **data_out, ss_error *err)
{
    ss_memory *memory = &backend->memory;
    bytes = ss_max(bytes, 1);
    void *data = reuse_pinned(memory, bytes);
    if (!data && memory->spare_pinned_bytes > MOST_SPARE_PINNED_BYTES) {
        SS_TRY(ss_memory_settle(backend, err));
        data = reuse_pinned(memory, bytes);
        if (!data)
            SS_TRY(ss_memory_free_spare(backend, err));
    }
    if (!data) {
        /* With unified addressing, kernels reach it by the same pointer. */
        SS_TRY(SS_CUDA(cudaHostAlloc, &data, bytes, cudaHostAllocMapped));
        SS_PUSH(backend->setup.arena, memory->pinned, (ss_allocation){data, bytes});
    }
    *data_out = data;
    return SS_OK;
}

void ss_memory_unpin(ss_backend *backend, const void *data)
{
    SS_EACH (block, backend->memory.pinned) {
        if (block->data == data) {
            block->state = SS_PINNED_RETIRED;
            backend->memory.spare_pinned_bytes += block->bytes;
            return;
        }
    }
}

void ss_memory_close(ss_backend *backend)
{
    SS_EACH (allocation, backend->memory.device) {
        ss_watch_renew(backend);
        cudaFree(allocation->data);
    }
    SS_EACH (block, backend->memory.pinned) {
        ss_watch_renew(backend);
        cudaFreeHost(block->data);
    }
}
