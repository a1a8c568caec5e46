#include "launch/vgpu/cuda/pointers.h"

#include "launch/vgpu/core/client.h"
#include "launch/vgpu/core/memory.h"

static cudaPointerAttributes describe(const void *pointer, ss_region *region)
{
    void *address = (void *)pointer;

    *region = (ss_region){0};
    if (!ss_cuda_memory_find(pointer, region))
        return (cudaPointerAttributes){cudaMemoryTypeUnregistered, cudaInvalidDeviceId, NULL,
                                       address};
    int ordinal = region->device->ordinal;
    if (region->kind == SS_REGION_MANAGED)
        return (cudaPointerAttributes){cudaMemoryTypeManaged, ordinal, address, address};
    if (ss_is_on_device(region->kind))
        return (cudaPointerAttributes){cudaMemoryTypeDevice, ordinal, address, NULL};
    return (cudaPointerAttributes){cudaMemoryTypeHost, ordinal, address, address};
}

int ss_pointer_describe(cudaPointerAttributes *attributes, const void *pointer)
{
    ss_region region;

    SS_CHECK(attributes ? ss_cuda_init() : cudaErrorInvalidValue);
    *attributes = describe(pointer, &region);
    return cudaSuccess;
}

static void store(void *value, int attribute, const void *pointer)
{
    ss_region region;
    cudaPointerAttributes known = describe(pointer, &region);
    bool is_managed = known.type == cudaMemoryTypeManaged;

    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        *(CUcontext *)value = region.device;
        break;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *(int *)value = is_managed ? cudaMemoryTypeDevice : known.type;
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        *(void **)value = known.devicePointer;
        break;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        *(void **)value = known.hostPointer;
        break;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        *(bool *)value = is_managed;
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        *(int *)value = known.device;
        break;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        *(void **)value = region.start;
        break;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        *(size_t *)value = region.bytes;
        break;
    default:
        ss_unsupported("cuPointerGetAttribute's attribute %d", attribute);
    }
}

int ss_pointer_attributes(unsigned count, const int *attributes, void **values, void *pointer)
{
    SS_CHECK(attributes && values ? ss_cuda_init() : cudaErrorInvalidValue);
    for (unsigned i = 0; i < count; i++)
        store(values[i], attributes[i], pointer);
    return cudaSuccess;
}

int ss_pointer_attribute(void *value, int attribute, void *pointer)
{
    SS_CHECK(value ? ss_pointer_range(NULL, NULL, pointer) : cudaErrorInvalidValue);
    store(value, attribute, pointer);
    return cudaSuccess;
}

int ss_pointer_range(void **start, size_t *bytes, const void *pointer)
{
    ss_region region;

    SS_CHECK(ss_cuda_init());
    if (!ss_cuda_memory_find(pointer, &region))
        return cudaErrorInvalidValue;
    if (start)
        *start = region.start;
    if (bytes)
        *bytes = region.bytes;
    return cudaSuccess;
}
