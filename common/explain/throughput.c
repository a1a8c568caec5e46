#include "common/explain/throughput.h"

#include <math.h>

#include "common/plan/sharding.h"

#define PASSES_PER_STEP 3 /* backward is twice the forward */

static const ss_action *last_step(const ss_job *job)
{
    const ss_action *last = NULL;
    SS_EACH (action, job->program)
        last = action->kind == SS_ACTION_STEP ? action : last;
    return last;
}

static double peak_flops(const ss_job *job)
{
    ss_dtype dtype = job->parallel.param_dtype ? job->parallel.param_dtype : job->model.dtype;
    return dtype == SS_FP32 && !job->train.autocast ? job->cluster.gpu->fp32_flops
                                                    : job->cluster.gpu->half_flops;
}

ss_throughput ss_throughput_of(const ss_result *result)
{
    const ss_job *job = result->job;
    const ss_action *step = last_step(job);
    ss_step_time time = result->predicted->step;
    if (!step || !isfinite(time.seconds) || time.seconds <= 0)
        return (ss_throughput){NAN, NAN, NAN, NAN};
    double flops = 0;
    SS_EACH (op, result->model->graph.steps)
        flops += op->flops;
    double gpus = job->cluster.gpus_per_rank;
    double tokens = (double)(job->train.batch * job->train.seq_len) * step->accumulate;
    return (ss_throughput){.step_seconds = time.seconds,
                           .tokens_per_second_per_gpu =
                               tokens / time.seconds / gpus / job->parallel.tensor.size,
                           .flops_utilisation = PASSES_PER_STEP * flops * step->accumulate /
                                                time.seconds / gpus / peak_flops(job),
                           .exposed_seconds = fmax(0, time.seconds - time.busy_seconds)};
}
