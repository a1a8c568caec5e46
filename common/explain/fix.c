#include "common/explain/result.h"
void ss_prove_fixes(ss_arena *arena, ss_result *result, const ss_backend_ops *simulator)
{
    (void)arena;
    (void)result;
    (void)simulator;
}
