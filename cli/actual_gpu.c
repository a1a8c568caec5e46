#include "cli/actual_gpu.h"

#include <inttypes.h>

#include "common/base/size.h"
#include "common/exec/execute.h"
#include "common/exec/measured.h"
#include "sim/sim.h"

/* The gpu_memory with which the simulator's allocator has as much as the real one had. */
static uint64_t equivalent_memory(const ss_job *job, const ss_measured *measured)
{
    uint64_t room = measured->capacity - ss_min(measured->outside_allocator, measured->capacity);
    return ss_min(room + ss_outside_allocator_bytes(job), ss_gpu_memory_limit(job));
}

/* The plan does not depend on the memory, and the run's outcome points into it, so it stays. */
static ss_status predict_with(ss_arena *arena, ss_result *result, uint64_t gpu_memory,
                              ss_error *err)
{
    ss_overrides set = {0};
    SS_PUSH(arena, set,
            (ss_override){"cluster.gpu_memory", ss_format(arena, "%" PRIu64, gpu_memory)});
    ss_job *overridden = NULL;
    SS_TRY(ss_job_read_with(arena, result->job->source, result->job->path, &set, &overridden, err));
    ss_job *job = SS_NEW(arena, ss_job, 1);
    *job = *result->job;
    job->source = overridden->source; /* fixes start from it */
    job->cluster.gpu_memory = gpu_memory;
    ss_plan *plan = SS_NEW(arena, ss_plan, 1);
    *plan = *result->plan;
    plan->job = job;
    ss_outcome *predicted = NULL;
    SS_TRY(ss_predict(arena, plan, &ss_sim_backend, (ss_span_sink){0}, &predicted, err));
    result->job = job;
    result->plan = plan;
    result->predicted = predicted;
    return SS_OK;
}

ss_status ss_fit_to_gpu_at_hand(ss_arena *arena, ss_result *result, const char *device_name,
                                const ss_outcome *ran, ss_error *err)
{
    const ss_job *job = result->job;
    const ss_measured *measured = ran->measured;
    if (ss_gpu_find(device_name) != job->cluster.gpu)
        SS_PUSH(arena, result->assumptions,
                ss_format(arena, "Predictions are for cluster.gpu %s, but the run was on: %s.",
                          job->cluster.gpu->name, device_name));
    bool is_short = ran->shortage.refused.count || result->predicted->shortage.refused.count;
    if (!measured || !is_short || equivalent_memory(job, measured) == job->cluster.gpu_memory)
        return SS_OK;
    uint64_t gpu_memory = equivalent_memory(job, measured);
    SS_PUSH(arena, result->assumptions,
            ss_format(arena,
                      "The GPUs have %s, of which %s was held outside the allocator. Findings and "
                      "fixes take a cluster.gpu_memory of %s instead of %s, which leaves the same "
                      "room.",
                      ss_format_bytes(arena, measured->capacity),
                      ss_format_bytes(arena, measured->outside_allocator),
                      ss_format_bytes(arena, gpu_memory),
                      ss_format_bytes(arena, job->cluster.gpu_memory)));
    return predict_with(arena, result, gpu_memory, err);
}
