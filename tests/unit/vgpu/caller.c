#include "tests/unit/vgpu/real_library.h"

int ss_call_unknown(void)
{
    return cusolverNeverHeardOf();
}

int ss_call_version(void)
{
    return cusolverGetVersion();
}
