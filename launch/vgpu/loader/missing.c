/* The rest of the driver and of NVML, so that linking with them and dlsym() succeed as they would.
 */
#include "launch/vgpu/core/client.h"

#define SS_MISSING(name)                                                                           \
    void name(void);                                                                               \
    void name(void)                                                                                \
    {                                                                                              \
        ss_unsupported(#name);                                                                     \
    }
#include "launch/vgpu/loader/missing.def"
