#include "common/findings/divergence.h"

#include "common/findings/tally.h"
#include "common/findings/words.h"
#include "common/planner/engines.h"

#define ACTIONS_SHOWN 3

static ss_callers all_members(ss_arena *arena, const ss_collective_failure *failure)
{
    ss_callers members = {0};
    SS_EACH (caller, failure->callers)
        SS_PUSH(arena, members, *caller);
    SS_EACH (caller, failure->absent)
        SS_PUSH(arena, members, *caller);
    return members;
}

static int32_t find_cut_tie(const ss_model *model, const ss_callers *members)
{
    const ss_caller *first = &members->at[0];
    SS_EACH (member, *members)
        if (!member->op || member->op->section != first->op->section)
            return SS_NONE;
    SS_EACH (member, *members) {
        if (member->program->annotation->units == first->program->annotation->units)
            continue;
        for (int32_t i = 0; i < (int32_t)model->parameters.count; i++)
            if (ss_is_untied(model, first->program->annotation->units, i) !=
                ss_is_untied(model, member->program->annotation->units, i))
                return i;
    }
    return SS_NONE;
}

static double is_call(const ss_op *op)
{
    return op->kind == SS_OP_CALL;
}

/* How many collectives a program has made by the end of each action. */
static const double *calls_so_far(ss_arena *arena, const ss_plan *plan, const ss_program *program)
{
    double *counts = ss_tally(arena, plan, program, NULL, is_call);
    for (size_t section = 1; section < plan->sections.count; section++)
        counts[section] += counts[section - 1];
    return counts;
}

static bool splits(const ss_ranks *ranks, const ss_callers *members)
{
    bool has_first = ss_ranks_contain(ranks, members->at[0].program->rank);
    SS_EACH (member, *members)
        if (ss_ranks_contain(ranks, member->program->rank) != has_first)
            return true;
    return false;
}

/* `forgets`: leave out what had evened out before the failure. */
static ss_divergence list_differences(ss_arena *arena, const ss_plan *plan,
                                      const ss_collective_failure *failure, bool forgets)
{
    const ss_job *job = plan->annotation->job;
    ss_callers members = all_members(arena, failure);
    ss_divergence found = {.cut_tie = find_cut_tie(plan->annotation->model, &members)};
    const double **counts = SS_NEW(arena, const double *, members.count);
    size_t last = 0;
    for (size_t i = 0; i < members.count; i++) {
        counts[i] = calls_so_far(arena, plan, members.at[i].program);
        last = ss_max(last, members.at[i].op ? members.at[i].op->section : job->program.count);
    }
    for (size_t number = 1; number <= last; number++) {
        const ss_action *action = &job->program.at[number - 1];
        bool communicates = false;
        bool in_step = forgets && number < failure->section;
        for (size_t i = 0; i < members.count; i++) {
            communicates |= counts[i][number] != counts[i][number - 1];
            in_step &= counts[i][number] == counts[0][number];
        }
        if ((communicates || (!forgets && action->kind != SS_ACTION_WAIT)) &&
            splits(&action->ranks, &members))
            SS_PUSH(arena, found.actions, (int32_t)number);
        if (action->skip.modules.count && splits(&action->skip.ranks, &members))
            SS_PUSH(arena, found.skips, (int32_t)number);
        if (in_step)
            found.actions.count = found.skips.count = 0;
    }
    return found;
}

/* Equal counts of calls may still hide a unit that one rank has left gathered. */
ss_divergence ss_find_divergence(ss_arena *arena, const ss_plan *plan,
                                 const ss_collective_failure *failure)
{
    ss_divergence found = list_differences(arena, plan, failure, true);
    return found.actions.count || found.skips.count ? found
                                                    : list_differences(arena, plan, failure, false);
}

static const char *tie_cause(ss_arena *arena, const ss_plan *plan, int32_t parameter)
{
    const ss_tensor *tensors = plan->annotation->model->parameters.at;
    ss_ranks tied = {0};
    ss_ranks cut = {0};
    SS_EACH (program, plan->programs)
        ss_ranks_merge(arena,
                       ss_is_untied(plan->annotation->model, program->annotation->units, parameter)
                           ? &cut
                           : &tied,
                       &program->ranks);
    return ss_format(
        arena,
        "%s is tied to %s. %s %s the model on meta, where to_empty() in param_init_fn gives each "
        "module a tensor of its own, which cuts the tie; on %s it holds. So the ranks list "
        "different parameters, and nothing compares the lists.",
        tensors[parameter].name, tensors[tensors[parameter].same_as].name,
        ss_capitalised(arena, ss_ranks_describe(arena, &cut)), ss_verb(&cut, "builds", "build"),
        ss_ranks_describe(arena, &tied));
}

static const char *describe_action(ss_arena *arena, const ss_job *job, int32_t number)
{
    const ss_action *action = &job->program.at[number - 1];
    ss_text text = {.arena = arena};
    ss_text_printf(&text, "action %d (%s", number, ss_action_name(action->kind));
    if (action->kind == SS_ACTION_STEP && action->accumulate > 1)
        ss_text_printf(&text, " of %u micro-batches", action->accumulate);
    if (action->repeat > 1)
        ss_text_printf(&text, ", %s times", ss_format_count(arena, action->repeat));
    ss_text_printf(&text, ") runs only on %s", ss_ranks_describe(arena, &action->ranks));
    return ss_text_string(&text);
}

static const char *why_it_communicates(const ss_job *job, ss_action_kind kind)
{
    switch (kind) {
    case SS_ACTION_SAVE_MODEL:
    case SS_ACTION_SAVE_OPTIMIZER:
        return "A state dict is gathered by all ranks together, even with rank0_only";
    case SS_ACTION_LOAD_MODEL:
    case SS_ACTION_LOAD_OPTIMIZER:
        return "Loading into a wrapped model gathers each unit";
    case SS_ACTION_EVAL:
    case SS_ACTION_CALL:
        return ss_engine_of(job)->symptoms->lone_forward;
    case SS_ACTION_STEP:
        return "Every micro-batch makes collectives";
    default:
        return "A collective needs every rank of its group";
    }
}

static const char *actions_cause(ss_arena *arena, const ss_job *job, const ss_indices *actions)
{
    ss_strings parts = {0};
    SS_EACH (number, *actions)
        SS_PUSH(arena, parts, describe_action(arena, job, *number));
    return ss_format(arena, "%s. %s, and calls pair up by their order alone.",
                     ss_capitalised(arena, ss_enumerate(arena, &parts, ACTIONS_SHOWN)),
                     why_it_communicates(job, job->program.at[actions->at[0] - 1].kind));
}

static const char *why_skipping_matters(const ss_plan *plan, const ss_collective_failure *failure)
{
    bool reduces_one_unit = !failure->absent.count;
    SS_EACH (caller, failure->callers)
        reduces_one_unit &=
            caller->op->call.type == SS_REDUCE_SCATTER &&
            ss_module_of(plan, caller->op) == ss_module_of(plan, failure->callers.at[0].op);
    const ss_symptoms *symptoms = plan->annotation->engine->symptoms;
    return reduces_one_unit && symptoms->skipped_gradient ? symptoms->skipped_gradient
                                                          : symptoms->skipped_module;
}

static const char *skip_cause(ss_arena *arena, const ss_plan *plan,
                              const ss_collective_failure *failure, int32_t number)
{
    const ss_action *action = &plan->annotation->job->program.at[number - 1];
    return ss_format(arena, "In %s the data of %s leaves out %s, which the other ranks run. %s.",
                     ss_section_label(arena, plan, (uint32_t)number),
                     ss_ranks_describe(arena, &action->skip.ranks),
                     ss_enumerate(arena, &action->skip.modules, ACTIONS_SHOWN),
                     why_skipping_matters(plan, failure));
}

static const char *whereabouts(ss_arena *arena, const ss_plan *plan, const ss_caller *absent)
{
    const char *ranks = ss_capitalised(arena, ss_ranks_describe(arena, &absent->ranks));
    if (!absent->op)
        return ss_format(arena, " %s %s the program.", ranks,
                         ss_verb(&absent->ranks, "has ended", "have ended"));
    return ss_format(arena, " %s %s in %s, for another group.", ranks,
                     ss_verb(&absent->ranks, "waits", "wait"),
                     ss_section_label(arena, plan, absent->op->section));
}

const char *ss_divergence_cause(ss_arena *arena, const ss_plan *plan,
                                const ss_collective_failure *failure)
{
    ss_divergence found = ss_find_divergence(arena, plan, failure);
    const char *cause = NULL;
    if (found.cut_tie != SS_NONE)
        cause = tie_cause(arena, plan, found.cut_tie);
    else if (found.skips.count &&
             (!found.actions.count || found.skips.at[0] <= found.actions.at[0]))
        cause = skip_cause(arena, plan, failure, found.skips.at[0]);
    else if (found.actions.count)
        cause = actions_cause(arena, plan->annotation->job, &found.actions);
    if (!cause || !failure->absent.count)
        return cause;
    return ss_format(arena, "%s%s", cause, whereabouts(arena, plan, &failure->absent.at[0]));
}
