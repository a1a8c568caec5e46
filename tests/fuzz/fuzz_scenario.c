/* A scenario, then any number of arguments of --set, each after a NUL. */
#include <string.h>

#include "common/base/document.h"
#include "common/job/override.h"
#include "tests/fuzz/fuzz.h"

/* Relative paths lead nowhere from here. */
#define SCENARIO_PATH "no-such-folder/job.yaml"

static void check_ranks(const ss_job *job, const ss_ranks *ranks)
{
    SS_EACH (range, *ranks)
        SS_INVARIANT(range->first <= range->last && range->last < job->world_size);
}

static void check_job(const ss_job *job)
{
    const ss_parallel *parallel = &job->parallel;

    SS_INVARIANT(job->world_size >= 1 && job->world_size <= SS_MAX_RANKS);
    SS_INVARIANT(job->world_size % (parallel->tensor.size * parallel->shard_size) == 0);
    SS_INVARIANT(!ss_trained_model(job)->config != !ss_trained_model(job)->tree_text);
    SS_INVARIANT(job->cluster.gpu && job->cluster.gpu_memory > 0);
    SS_INVARIANT(job->cluster.timeout_seconds > 0);
    SS_INVARIANT(job->train.batch * job->train.seq_len <= SS_MAX_TOKENS);
    SS_EACH (device, ss_trained_model(job)->devices)
        SS_INVARIANT(device->value < job->cluster.gpus_per_rank);
    SS_EACH (action, job->program) {
        SS_INVARIANT(action->repeat >= 1 && action->accumulate >= 1);
        SS_INVARIANT((action->kind == SS_ACTION_CALL) == (action->module != NULL));
        check_ranks(job, &action->ranks);
        check_ranks(job, &action->skip.ranks);
    }
}

SS_FUZZ(scenario)
{
    ss_overrides overrides = {0};
    ss_node *scenario = NULL;
    ss_job *job = NULL;
    ss_error err;

    /* Without these no path is absolute, so no file of the machine is opened. */
    if (memchr(bytes, '/', length) || memchr(bytes, '\\', length))
        return;
    if (ss_parse_yaml(arena, SCENARIO_PATH, bytes, &scenario, &err) != SS_OK)
        return;
    for (size_t at = strlen(bytes) + 1; at < length; at += strlen(bytes + at) + 1) {
        ss_override override;
        if (ss_override_parse(arena, bytes + at, &override, &err) == SS_OK)
            SS_PUSH(arena, overrides, override);
    }
    if (ss_job_read_with(arena, scenario, SCENARIO_PATH, &overrides, &job, &err) == SS_OK)
        check_job(job);
    else
        SS_INVARIANT(ss_starts_with(err.message, SCENARIO_PATH ":") ||
                     ss_starts_with(err.message, "--set "));
}
