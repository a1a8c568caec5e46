/* What the runtime and the driver say of a pointer. */
#ifndef SS_VGPU_CUDA_POINTERS_H
#define SS_VGPU_CUDA_POINTERS_H

#include "launch/vgpu/api/driver.h"

/* These two accept pageable memory. */
int ss_pointer_describe(cudaPointerAttributes *attributes, const void *pointer);
int ss_pointer_attributes(unsigned count, const int *attributes, void **values, void *pointer);

int ss_pointer_attribute(void *value, int attribute, void *pointer);
int ss_pointer_range(void **start, size_t *bytes, const void *pointer);

#endif
