#include "common/fixes/catalogue.h"

#include "common/fixes/host.h"
#include "common/fixes/memory.h"
#include "common/fixes/schedule.h"
#include "common/fixes/script.h"
#include "common/fixes/settings.h"
#include "common/fixes/wrapping.h"

static void advise(ss_advice *advice)
{
    switch (advice->finding->kind) {
    case SS_COLLECTIVE_MISMATCH:
    case SS_CROSSED_COLLECTIVE:
    case SS_HANG:
    case SS_TIMEOUT:
        ss_advise_on_collective(advice);
        break;
    case SS_DIVERGED_REPLICAS:
        ss_advise_on_replicas(advice);
        break;
    case SS_OUT_OF_MEMORY:
        ss_advise_on_gpu_memory(advice);
        break;
    case SS_HOST_OUT_OF_MEMORY:
        ss_advise_on_host_memory(advice);
        break;
    case SS_SHARDED_ACCESS:
    case SS_MIXED_TENSOR:
    case SS_INVALID_CONFIG:
        ss_advise_on_exception(advice);
        break;
    case SS_UNTIED_WEIGHTS:
        ss_advise_on_ties(advice);
        break;
    case SS_STALE_OPTIMIZER:
        ss_offer_late_optimizer(advice);
        break;
    case SS_EMPTY_PROFILE:
        ss_offer(advice, "profile", "start the profiler inside each worker, one trace a rank");
        ss_set(advice, "profile.process", "ranks");
        break;
    default:
        break;
    }
}

ss_remedies ss_list_remedies(ss_arena *arena, const ss_result *result, const ss_finding *finding)
{
    ss_advice advice = {arena, result->job, result->model, .result = result, .finding = finding};
    if (!finding->no_fix)
        advise(&advice);
    return advice.remedies;
}
