#include "backend/storage.h"

#include "backend/watchdog.h"
#include "common/base/size.h"

#define SLAB_CELLS 32768
#define MOST_SPARE_PINNED_BYTES (2 * SS_GIB)

ss_status ss_storage_try(ss_backend *backend, uint64_t bytes, void **data_out, ss_error *err)
{
    void *data = NULL;
    cudaError_t result = cudaMalloc(&data, bytes);
    if (result == cudaErrorMemoryAllocation) {
        cudaGetLastError();
        *data_out = NULL;
        return SS_OK;
    }
    SS_TRY(ss_cuda_status("cudaMalloc", result, err));
    SS_PUSH(backend->setup.arena, backend->storage.device, (ss_allocation){data, bytes});
    *data_out = data;
    return SS_OK;
}

ss_status ss_storage_require(ss_backend *backend, uint64_t bytes, void **data_out, ss_error *err)
{
    SS_TRY(ss_storage_try(backend, bytes, data_out, err));
    return *data_out ? SS_OK : ss_cuda_status("cudaMalloc", cudaErrorMemoryAllocation, err);
}

ss_status ss_storage_free(ss_backend *backend, void *data, ss_error *err)
{
    ss_gpu_storage *storage = &backend->storage;
    SS_TRY(ss_storage_synchronize(backend, err)); /* cudaFree() would wait as well, but for ever */
    SS_EACH (allocation, storage->device) {
        if (allocation->data == data) {
            *allocation = storage->device.at[--storage->device.count];
            break;
        }
    }
    return SS_CUDA(cudaFree, data);
}

uint64_t ss_storage_held(const ss_backend *backend)
{
    uint64_t bytes = 0;
    SS_EACH (allocation, backend->storage.device)
        bytes += allocation->bytes;
    return bytes;
}

ss_status ss_storage_cells(ss_backend *backend, uint64_t count, uint64_t **cells_out, ss_error *err)
{
    ss_gpu_storage *storage = &backend->storage;
    count = ss_round_up(count, 2); /* so that each piece is aligned for vector loads */
    if (!storage->cells || count > storage->cell_count) {
        uint64_t slab_cells = ss_max(count, SLAB_CELLS);
        uint64_t bytes = ss_mul(slab_cells, sizeof(uint64_t));
        void *slab = NULL;
        SS_TRY(ss_storage_require(backend, bytes, &slab, err));
        SS_TRY(SS_CUDA(cudaMemsetAsync, slab, 0, bytes, backend->streams[SS_DEFAULT_STREAM]));
        SS_TRY(ss_storage_synchronize(backend, err));
        storage->cells = slab;
        storage->cell_count = slab_cells;
    }
    *cells_out = storage->cells;
    storage->cells += count;
    storage->cell_count -= count;
    return SS_OK;
}

ss_status ss_storage_synchronize(ss_backend *backend, ss_error *err)
{
    SS_TRY(ss_await_streams(backend, err));
    SS_EACH (block, backend->storage.pinned)
        if (block->state == SS_PINNED_RETIRED)
            block->state = SS_PINNED_IDLE;
    return SS_OK;
}

static void *reuse_pinned(ss_gpu_storage *storage, uint64_t bytes)
{
    SS_EACH (block, storage->pinned) {
        if (block->state == SS_PINNED_IDLE && block->bytes == bytes) {
            block->state = SS_PINNED_USED;
            storage->spare_pinned_bytes -= bytes;
            return block->data;
        }
    }
    return NULL;
}

ss_status ss_storage_free_spare(ss_backend *backend, ss_error *err)
{
    ss_gpu_storage *storage = &backend->storage;
    SS_TRY(ss_storage_synchronize(backend, err));
    for (size_t i = storage->pinned.count; i-- > 0;) {
        ss_allocation block = storage->pinned.at[i];
        if (block.state != SS_PINNED_IDLE)
            continue;
        storage->pinned.at[i] = storage->pinned.at[--storage->pinned.count];
        storage->spare_pinned_bytes -= block.bytes;
        SS_TRY(SS_CUDA(cudaFreeHost, block.data));
    }
    return SS_OK;
}

ss_status ss_storage_pin(ss_backend *backend, uint64_t bytes, void **data_out, ss_error *err)
{
    ss_gpu_storage *storage = &backend->storage;
    bytes = ss_max(bytes, 1);
    void *data = reuse_pinned(storage, bytes);
    if (!data && storage->spare_pinned_bytes > MOST_SPARE_PINNED_BYTES) {
        SS_TRY(ss_storage_synchronize(backend, err));
        data = reuse_pinned(storage, bytes);
        if (!data)
            SS_TRY(ss_storage_free_spare(backend, err));
    }
    if (!data) {
        /* With unified addressing, kernels reach it by the same pointer. */
        SS_TRY(SS_CUDA(cudaHostAlloc, &data, bytes, cudaHostAllocMapped));
        SS_PUSH(backend->setup.arena, storage->pinned, (ss_allocation){data, bytes});
    }
    *data_out = data;
    return SS_OK;
}

void ss_storage_unpin(ss_backend *backend, const void *data)
{
    SS_EACH (block, backend->storage.pinned) {
        if (block->data == data) {
            block->state = SS_PINNED_RETIRED;
            backend->storage.spare_pinned_bytes += block->bytes;
            return;
        }
    }
}

void ss_storage_close(ss_backend *backend)
{
    SS_EACH (allocation, backend->storage.device) {
        ss_watchdog_renew(backend);
        cudaFree(allocation->data);
    }
    SS_EACH (block, backend->storage.pinned) {
        ss_watchdog_renew(backend);
        cudaFreeHost(block->data);
    }
}
