/* Ranks that should hold equal weights and do not. PyTorch says nothing of it. */
#include "common/findings/cause.h"
#include "common/findings/provenance.h"
#include "common/findings/unreduced.h"
#include "common/findings/words.h"
#include "common/planner/engines.h"

static const char *placeholder_cause(ss_arena *arena, const ss_plan *plan, const ss_ranks *holders)
{
    if (!plan->annotation)
        return ss_format(arena,
                         "The model's values reach only %s. The others allocate its "
                         "parameters without them, and no broadcast or load fills them.",
                         ss_ranks_describe(arena, holders));
    const ss_job *job = plan->annotation->job;
    return ss_format(arena, "Only %s builds the model with real values, and %s.",
                     ss_trained_model(job)->init == SS_INIT_RANK0 ? "rank 0" : "one rank a node",
                     job->parallel.sync_module_states
                         ? "here sync_module_states reaches no further than each shard group"
                         : "without sync_module_states nothing sends them to the others");
}

static bool find_unequal_values(ss_arena *arena, const ss_plan *plan, ss_finding *finding_out)
{
    ss_unequal_values found = ss_find_unequal_values(arena, plan);
    if (!found.others.count)
        return false;
    ss_finding finding = {
        .kind = SS_DIVERGED_REPLICAS, .action = (int32_t)found.section, .ranks = found.others};
    finding.summary =
        ss_format(arena, "%s never %s the %s", ss_ranks_describe(arena, &found.others),
                  ss_verb(&found.others, "gets", "get"),
                  found.is_checkpoint ? "checkpoint's values" : "model's weights");
    if (found.is_checkpoint)
        finding.cause =
            ss_format(arena, "%s reaches only %s, and nothing passes its values on.",
                      ss_capitalised(arena, ss_section_label(arena, plan, found.section)),
                      ss_ranks_describe(arena, &found.holders));
    else
        finding.cause = placeholder_cause(arena, plan, &found.holders);
    *finding_out = finding;
    return true;
}

static const char *unreduced_cause(const ss_plan *plan)
{
    const ss_annotation *annotation = plan->annotation;
    if (annotation && annotation->engine->symptoms->why_unreduced)
        return annotation->engine->symptoms->why_unreduced(annotation->job);
    return "No reduction over all the replicas lies between a gradient and the optimizer's use of "
           "it.";
}

/* DDP notices at its next forward, and that exception is what the user sees. */
static bool next_forward_raises(const ss_plan *plan, const ss_program *program, const ss_op *update)
{
    for (const ss_op *op = update; op < program->ops.at + program->ops.count; op++) {
        if (op->kind == SS_OP_RAISE)
            return ss_origin_of(plan, op)->phase == SS_PHASE_FORWARD;
        if (op->kind == SS_OP_END_MICRO_BATCH)
            break;
    }
    return false;
}

static bool find_unreduced_step(ss_arena *arena, const ss_plan *plan, ss_finding *finding_out)
{
    ss_finding finding = {.kind = SS_DIVERGED_REPLICAS,
                          .summary = "each replica steps on gradients of its own"};
    const ss_op *first = NULL;
    SS_EACH (program, plan->programs) {
        const ss_op *update = ss_find_unreduced_update(plan, program);
        if (!update || next_forward_raises(plan, program, update))
            continue;
        first = !first || update->section < first->section ? update : first;
        ss_ranks_merge(arena, &finding.ranks, &program->ranks);
    }
    if (!first)
        return false;
    finding.action = (int32_t)first->section;
    finding.stack = ss_origin_of(plan, first)->stack;
    finding.cause = unreduced_cause(plan);
    *finding_out = finding;
    return true;
}

bool ss_find_diverged_replicas(ss_arena *arena, const ss_plan *plan, ss_finding *finding_out)
{
    return find_unequal_values(arena, plan, finding_out) ||
           find_unreduced_step(arena, plan, finding_out);
}
