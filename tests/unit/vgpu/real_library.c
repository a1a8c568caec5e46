#include "tests/unit/vgpu/real_library.h"

int cusolverNeverHeardOf(void)
{
    return 0;
}

int cusolverGetVersion(void)
{
    return SS_REAL_VERSION;
}
