/* Ranks that should hold equal weights and do not. PyTorch says nothing of it. */
#include "common/findings/cause.h"
#include "common/findings/words.h"
#include "common/planner/engines.h"

/* The rank whose values `rank` has once the model is wrapped. */
static uint32_t source_of(const ss_plan *plan, uint32_t rank)
{
    const ss_job *job = plan->annotation->job;
    if (job->parallel.api == SS_FSDP2)
        return ss_trained_model(job)->init == SS_INIT_ALL_RANKS ? rank : 0;
    if (job->parallel.api == SS_FSDP1 && !job->parallel.sync_module_states)
        return rank;
    uint32_t first = ss_comm_members(plan->annotation->shards, rank)[0];
    bool reaches_replicas =
        !ss_is_hybrid(job) ||
        (job->parallel.shard_size > 1 && ss_rule_holds(&job->releases, SS_TORCH_SYNCS_REPLICAS));
    return reaches_replicas ? ss_comm_members(plan->annotation->replicas, first)[0] : first;
}

static ss_ranks left_out(ss_arena *arena, const ss_plan *plan, const ss_ranks *given)
{
    ss_ranks all = {0};
    ss_ranks_add(arena, &all, 0, plan->annotation->job->world_size - 1);
    return ss_ranks_without(arena, &all, given);
}

/* Who has the values that the job means all to have: the last ones loaded, or else the first. */
typedef struct holders {
    ss_ranks ranks;
    uint32_t load; /* the action that brought them, or 0 */
} holders;

static holders first_holders(ss_arena *arena, const ss_job *job)
{
    holders found = {0};
    uint32_t spacing =
        ss_trained_model(job)->init == SS_INIT_RANK0 ? job->world_size : job->ranks_per_node;
    if (ss_trained_model(job)->init == SS_INIT_ALL_RANKS ||
        ss_trained_model(job)->init == SS_INIT_META)
        ss_ranks_add(arena, &found.ranks, 0, job->world_size - 1);
    else
        for (uint32_t rank = 0; rank < job->world_size; rank += spacing)
            ss_ranks_add(arena, &found.ranks, rank, rank);
    return found;
}

static bool is_agreed(const ss_plan *plan, const holders *h)
{
    uint32_t size = ss_ranks_size(&h->ranks);
    return size == 0 || size == plan->annotation->job->world_size;
}

static void synchronise(ss_arena *arena, const ss_plan *plan, holders *h)
{
    ss_ranks reached = {0};
    if (is_agreed(plan, h))
        return;
    for (uint32_t rank = 0; rank < plan->annotation->job->world_size; rank++)
        if (ss_ranks_contain(&h->ranks, source_of(plan, rank)))
            ss_ranks_add(arena, &reached, rank, rank);
    h->ranks = reached;
}

/* Loads on several sets of ranks add up to one, if nothing uses the weights between them. */
static void take_load(ss_arena *arena, const ss_plan *plan, holders *h, uint32_t number)
{
    if (!h->load || is_agreed(plan, h))
        *h = (holders){.load = number};
    ss_ranks_merge(arena, &h->ranks, &plan->annotation->job->program.at[number - 1].ranks);
}

static const char *unsynchronised_cause(ss_arena *arena, const ss_job *job)
{
    const char *reader =
        ss_trained_model(job)->init == SS_INIT_RANK0 ? "rank 0" : "one rank a node";
    if (!job->parallel.sync_module_states)
        return ss_format(arena,
                         "Only %s builds the model with real values, and without "
                         "sync_module_states nothing sends them to the others.",
                         reader);
    return ss_format(arena,
                     "Only %s builds the model with real values, and here sync_module_states "
                     "reaches no further than each shard group.",
                     reader);
}

static ss_finding unequal_values(ss_arena *arena, const ss_plan *plan, const holders *h,
                                 uint32_t wrap)
{
    ss_finding finding = {.kind = SS_DIVERGED_REPLICAS,
                          .action = (int32_t)(h->load ? h->load : wrap),
                          .ranks = left_out(arena, plan, &h->ranks)};
    finding.summary =
        ss_format(arena, "%s never %s the %s", ss_ranks_describe(arena, &finding.ranks),
                  ss_verb(&finding.ranks, "gets", "get"),
                  h->load ? "checkpoint's values" : "model's weights");
    finding.cause = h->load
                        ? ss_format(arena, "%s reaches only %s, and nothing passes its values on.",
                                    ss_capitalised(arena, ss_section_label(arena, plan, h->load)),
                                    ss_ranks_describe(arena, &h->ranks))
                        : unsynchronised_cause(arena, plan->annotation->job);
    return finding;
}

static uint32_t wrap_action(const ss_job *job)
{
    for (uint32_t number = 1; number <= job->program.count; number++)
        if (job->program.at[number - 1].kind == SS_ACTION_WRAP)
            return number;
    return 0;
}

static bool uses_weights(ss_action_kind kind)
{
    return kind == SS_ACTION_STEP || kind == SS_ACTION_EVAL || kind == SS_ACTION_CALL;
}

static bool find_unequal_values(ss_arena *arena, const ss_plan *plan, ss_finding *finding_out)
{
    const ss_job *job = plan->annotation->job;
    uint32_t wrap = wrap_action(job);
    holders weights = first_holders(arena, job);
    holders state = {0};
    for (uint32_t number = 0; number <= job->program.count; number++) {
        ss_action_kind kind = number ? job->program.at[number - 1].kind : SS_ACTION_BUILD_MODEL;
        if (kind == SS_ACTION_BUILD_MODEL)
            weights = first_holders(arena, job);
        else if (kind == SS_ACTION_LOAD_MODEL || kind == SS_ACTION_LOAD_OPTIMIZER)
            take_load(arena, plan, kind == SS_ACTION_LOAD_MODEL ? &weights : &state, number);
        if (number == wrap)
            synchronise(arena, plan, &weights);
        if (kind == SS_ACTION_STEP && !is_agreed(plan, &state))
            weights = state;
        if (uses_weights(kind) && !is_agreed(plan, &weights))
            break;
    }
    if (is_agreed(plan, &weights))
        return false;
    *finding_out = unequal_values(arena, plan, &weights, wrap);
    return true;
}

static const char *unreduced_cause(const ss_job *job)
{
    if (job->parallel.api == SS_DDP)
        return "A trainable parameter gets no gradient, so without find_unused_parameters DDP "
               "never finishes its reduction.";
    if (ss_is_hybrid(job))
        return "With a shard group of one rank, FSDP1 falls back to no_shard on that very group, "
               "and never reduces across the replicas.";
    return "A weight is used only outside its own unit's forward, so FSDP1 never reduces its "
           "gradient.";
}

static bool find_unreduced_step(ss_arena *arena, const ss_plan *plan, ss_finding *finding_out)
{
    ss_finding finding = {.kind = SS_DIVERGED_REPLICAS,
                          .action = INT32_MAX,
                          .summary = "each replica steps on gradients of its own"};
    SS_EACH (program, plan->programs) {
        /* DDP notices at its next forward, and that exception is what the user sees. */
        if (!program->annotation->unreduced_step ||
            program->annotation->fault.kind == SS_FAULT_UNUSED_PARAMETER)
            continue;
        finding.action =
            (int32_t)ss_min((uint32_t)finding.action, program->annotation->unreduced_step);
        ss_ranks_merge(arena, &finding.ranks, &program->ranks);
    }
    finding.cause = unreduced_cause(plan->annotation->job);
    *finding_out = finding;
    return finding.ranks.count != 0;
}

bool ss_find_diverged_replicas(ss_arena *arena, const ss_plan *plan, ss_finding *finding_out)
{
    if (!plan->annotation)
        return false;
    return find_unequal_values(arena, plan, finding_out) ||
           find_unreduced_step(arena, plan, finding_out);
}
