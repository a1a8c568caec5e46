#include "launch/vgpu/cuda/properties.h"

#include <stdio.h>
#include <string.h>

#include "launch/vgpu/core/client.h"
#include "launch/vgpu/core/streams.h"

#define SS_INVALID cudaErrorInvalidValue
#define CU_DEVICE_ATTRIBUTE_NONE 0

#define SS_FIELD(type, name, attribute)                                                            \
    .name = ss_gpu_attribute(device->index, CU_DEVICE_ATTRIBUTE_##attribute),
#define SS_ARRAY(type, name, count)

/* The fields that no single attribute gives. */
#define FILL_REST(properties, device)                                                              \
    do {                                                                                           \
        (void)snprintf((properties)->name, sizeof(properties)->name, "%s", ss_this_gpu()->name);   \
        cudaUUID_t uuid = ss_gpu_uuid((device)->index);                                            \
        memcpy((properties)->uuid, &uuid, sizeof uuid);                                            \
        (properties)->totalGlobalMem = ss_this_node()->capacity;                                   \
        fill_limits((properties)->maxThreadsDim, (properties)->maxGridSize);                       \
    } while (0)

static void fill_limits(int *block, int *grid)
{
    for (int axis = 0; axis < 3; axis++) {
        block[axis] = ss_gpu_attribute(0, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + axis);
        grid[axis] = ss_gpu_attribute(0, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + axis);
    }
}

int ss_properties_12(cudaDeviceProp12 *properties, int ordinal)
{
    ss_device *device;

    SS_CHECK(properties ? ss_device_at(ordinal, &device) : SS_INVALID);
    *properties = (cudaDeviceProp12){
#define SS_CUDA 12
#include "launch/vgpu/api/device_prop.def"
    };
    FILL_REST(properties, device);
    return cudaSuccess;
}

int ss_properties_13(cudaDeviceProp13 *properties, int ordinal)
{
    ss_device *device;

    SS_CHECK(properties ? ss_device_at(ordinal, &device) : SS_INVALID);
    *properties = (cudaDeviceProp13){
#define SS_CUDA 13
#include "launch/vgpu/api/device_prop.def"
    };
    FILL_REST(properties, device);
    return cudaSuccess;
}

int ss_device_get(int *device_out, int ordinal)
{
    ss_device *device;

    SS_CHECK(ss_device_at(ordinal, &device));
    return SS_GIVE(device_out, ordinal);
}

int ss_device_attribute(int *value, int attribute, int ordinal)
{
    ss_device *device;

    SS_CHECK(attribute > 0 ? ss_device_at(ordinal, &device) : SS_INVALID);
    return SS_GIVE(value, ss_gpu_attribute(device->index, attribute));
}

static int give_text(char *text, int size, const char *value)
{
    if (!text || size <= 0)
        return SS_INVALID;
    (void)snprintf(text, size, "%s", value);
    return cudaSuccess;
}

int ss_device_name(char *text, int size, int ordinal)
{
    ss_device *device;

    SS_CHECK(ss_device_at(ordinal, &device));
    return give_text(text, size, ss_this_gpu()->name);
}

int ss_device_bus_id(char *text, int size, int ordinal)
{
    ss_device *device;

    SS_CHECK(ss_device_at(ordinal, &device));
    ss_gpu_label bus_id = ss_gpu_bus_id(device->index);
    return give_text(text, size, bus_id.text);
}

int ss_device_uuid(cudaUUID_t *uuid, int ordinal)
{
    ss_device *device;

    SS_CHECK(ss_device_at(ordinal, &device));
    return SS_GIVE(uuid, ss_gpu_uuid(device->index));
}

int ss_device_capacity(size_t *bytes, int ordinal)
{
    ss_device *device;

    SS_CHECK(ss_device_at(ordinal, &device));
    return SS_GIVE(bytes, ss_this_node()->capacity);
}

int ss_priority_range(int *least, int *greatest)
{
    if (least)
        *least = SS_LEAST_PRIORITY;
    if (greatest)
        *greatest = SS_GREATEST_PRIORITY;
    return ss_cuda_init();
}
