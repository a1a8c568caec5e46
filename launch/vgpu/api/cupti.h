/* CUPTI. */
#ifndef SS_VGPU_API_CUPTI_H
#define SS_VGPU_API_CUPTI_H

#include "launch/vgpu/api/api.h"

enum { CUPTI_ERROR_INVALID_PARAMETER = 1, CUPTI_ERROR_NOT_INITIALIZED = 15 };

#define SS_API SS_PROTOTYPE
#include "launch/vgpu/cupti/cupti.def"
#undef SS_API

#endif
