#include "common/fixes/checkpoints.h"

#include "common/findings/oom_reason.h"

static bool is_lean(const ss_action *action)
{
    return action->sharded || (action->offload_to_cpu && action->rank0_only);
}

static void offer_offloaded_saves(ss_advice *advice)
{
    const ss_job *job = advice->job;
    ss_offer(advice, "save", "save with %s", ss_engine_advice(advice)->offloaded_save);
    for (size_t number = 1; number <= job->program.count; number++) {
        const ss_action *action = &job->program.at[number - 1];
        if (!ss_is_save(action) || is_lean(action))
            continue;
        ss_set_in_action(advice, number, "offload_to_cpu", "true");
        ss_set_in_action(advice, number, "rank0_only", "true");
    }
}

static void offer_loads_to_host(ss_advice *advice)
{
    const ss_job *job = advice->job;
    ss_offer(advice, "load", "read the checkpoint with map_location=\"cpu\"");
    for (size_t number = 1; number <= job->program.count; number++) {
        const ss_action *action = &job->program.at[number - 1];
        if (ss_is_load(action) && action->to != SS_TO_CPU)
            ss_set_in_action(advice, number, "to", "cpu");
    }
}

/* A job reads what it wrote, so its saves and loads change together. */
static void offer_sharded_checkpoints(ss_advice *advice)
{
    const ss_job *job = advice->job;
    ss_offer(advice, "sharded", "use sharded checkpoints, so that each rank holds only its part");
    for (size_t number = 1; number <= job->program.count; number++) {
        const ss_action *action = &job->program.at[number - 1];
        if ((ss_is_save(action) || ss_is_load(action)) && !action->sharded)
            ss_set_in_action(advice, number, "type", "sharded");
        if (ss_is_save(action) && action->rank0_only)
            ss_set_in_action(advice, number, "rank0_only", "null");
    }
}

bool ss_advise_on_checkpoint(ss_advice *advice, bool on_host)
{
    const ss_job *job = advice->job;
    const ss_action *action = ss_action_at(job, (uint32_t)advice->finding->action);
    bool is_sharded_job = ss_has_units(job);
    size_t before = advice->remedies.count;
    if (ss_is_save(action) && ss_engine_advice(advice)->offloaded_save && !is_lean(action))
        offer_offloaded_saves(advice);
    if (ss_is_load(action) && !on_host && action->to != SS_TO_CPU)
        offer_loads_to_host(advice);
    if ((ss_is_save(action) || ss_is_load(action)) && is_sharded_job && !action->sharded)
        offer_sharded_checkpoints(advice);
    return advice->remedies.count > before;
}
