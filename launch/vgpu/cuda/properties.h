/* What the runtime and the driver say of a device. None of these creates a context. */
#ifndef SS_VGPU_CUDA_PROPERTIES_H
#define SS_VGPU_CUDA_PROPERTIES_H

#include "launch/vgpu/api/driver.h"

int ss_properties_12(cudaDeviceProp12 *properties, int ordinal);
int ss_properties_13(cudaDeviceProp13 *properties, int ordinal);
int ss_device_get(int *device_out, int ordinal);
int ss_device_attribute(int *value, int attribute, int ordinal);
int ss_device_name(char *text, int size, int ordinal);
int ss_device_bus_id(char *text, int size, int ordinal);
int ss_device_uuid(cudaUUID_t *uuid, int ordinal);
int ss_device_capacity(size_t *bytes, int ordinal);
int ss_priority_range(int *least, int *greatest);

#endif
