#include "common/fixes/batch.h"

#include <inttypes.h>

#include "common/findings/trial.h"

bool ss_find_batching(const ss_job *job, uint64_t ranks, uint64_t most, ss_batching *batching_out)
{
    uint64_t samples = ss_global_batch(job) / ranks;
    if (!most || ss_global_batch(job) % ranks)
        return false;
    uint64_t batch = ss_min(most, samples);
    while (samples % batch)
        batch--;
    *batching_out = (ss_batching){batch, samples / batch};
    SS_EACH (action, job->program)
        if (action->kind == SS_ACTION_STEP &&
            action->accumulate * batching_out->accumulate % job->train.accumulate)
            return false;
    return true;
}

const char *ss_describe_batching(ss_arena *arena, ss_batching batching)
{
    if (batching.accumulate == 1)
        return ss_format(arena, "a micro-batch of %" PRIu64, batching.batch);
    return ss_format(arena, "a micro-batch of %" PRIu64 ", accumulated %" PRIu64 " times",
                     batching.batch, batching.accumulate);
}

static bool states_accumulation(const ss_job *job, size_t number)
{
    const ss_node *program = ss_node_get(job->source, "program");
    return program && number <= program->items.count &&
           ss_node_get(ss_node_get(program->items.at[number - 1], "step"), "accumulate");
}

void ss_set_batching(ss_advice *advice, ss_batching batching)
{
    const ss_job *job = advice->job;
    ss_set(advice, "train.batch", "%" PRIu64, batching.batch);
    ss_set(advice, "train.accumulate", "%" PRIu64, batching.accumulate);
    for (size_t number = 1; number <= job->program.count; number++) {
        uint64_t scaled =
            job->program.at[number - 1].accumulate * batching.accumulate / job->train.accumulate;
        if (states_accumulation(job, number))
            ss_set_in_action(advice, number, "accumulate",
                             ss_format(advice->arena, "%" PRIu64, scaled));
    }
}
