#include "launch/vgpu/api/cupti.h"
#include "launch/vgpu/core/base.h"

#define SS_INVALID CUPTI_ERROR_INVALID_PARAMETER

#define SS_API SS_DEFINE
#include "launch/vgpu/cupti/cupti.def"
