/* Findings about a collective that went wrong. */
#include <inttypes.h>
#include <math.h>

#include "common/findings/cause.h"
#include "common/findings/symptom.h"
#include "common/findings/words.h"

#define PARTIES_SHOWN 4

static bool is_same_call(const ss_call_report *a, const ss_call_report *b)
{
    return ss_equal(a->op, b->op) && a->dtype == b->dtype && a->numel_in == b->numel_in &&
           a->numel_out == b->numel_out && ss_equal(a->purpose, b->purpose);
}

static ss_call_reports list_calls(ss_arena *arena, const ss_plan *plan,
                                  const ss_collective_failure *failure)
{
    ss_call_reports calls = {0};
    SS_EACH (caller, failure->callers) {
        const ss_op *op = caller->op;
        ss_call_report call = {.op = ss_collective_name(op->call.type),
                               .dtype = op->dtype,
                               .has_sizes = ss_carries_tensor(op),
                               .numel_in = op->call.numel_in,
                               .numel_out = op->call.numel_out,
                               .purpose = ss_call_purpose(arena, plan, op)};
        size_t i = 0;
        while (i < calls.count && !is_same_call(&calls.at[i], &call))
            i++;
        if (i == calls.count)
            SS_PUSH(arena, calls, call);
        ss_ranks_merge(arena, &calls.at[i].ranks, &caller->ranks);
    }
    return calls;
}

static const char *uneven_cause(ss_arena *arena, const ss_plan *plan,
                                const ss_collective_failure *failure)
{
    const ss_op *op = failure->callers.at[0].op;
    return ss_format(
        arena,
        "This is a false alarm. With use_orig_params, torch %s saves the optimizer one parameter "
        "at a time, and each rank gives just the slice of %s that lies in its shard, which may be "
        "none. NCCL allows such an all-gather, but the checker that TORCH_DISTRIBUTED_DEBUG=DETAIL "
        "turns on wants equal inputs.",
        plan->annotation->job->releases.torch.text,
        ss_parameter_of(plan, op) == SS_NONE
            ? "it"
            : plan->annotation->model->parameters.at[ss_parameter_of(plan, op)].name);
}

/* What keeps the latest caller: its longest wait on the host before the call. */
static const char *delay_of(ss_arena *arena, const ss_plan *plan, const ss_caller *late)
{
    const ss_job *job = plan->annotation->job;
    uint32_t longest = 0;
    double most = 0;
    for (uint32_t number = 1; number <= late->op->section; number++) {
        const ss_action *action = &job->program.at[number - 1];
        double seconds = action->seconds * (double)action->repeat;
        if (action->kind == SS_ACTION_WAIT && seconds >= most &&
            ss_ranks_contain(&action->ranks, late->program->rank)) {
            longest = number;
            most = seconds;
        }
    }
    if (!longest)
        return "having more work to do before it";
    return ss_format(arena, "after %s of host work in %s", ss_format_seconds(arena, most),
                     ss_section_label(arena, plan, longest));
}

static void explain_timeout(ss_arena *arena, const ss_plan *plan,
                            const ss_collective_failure *failure, ss_finding *finding)
{
    const ss_job *job = plan->annotation->job;
    const ss_caller *early = &failure->callers.at[0];
    const ss_caller *late = early;
    SS_EACH (caller, failure->callers) {
        early = caller->arrival < early->arrival ? caller : early;
        late = caller->arrival > late->arrival ? caller : late;
    }
    const char *timeout = ss_format_seconds(arena, job->cluster.timeout_seconds);
    double lateness = late->arrival - early->arrival;
    if (isinf(failure->end)) {
        finding->cause = ss_format(
            arena,
            "Every rank makes the same call, so the program is sound, but the link %s carries "
            "nothing.",
            job->cluster.intra_node ? "between the nodes" : "between the GPUs of a node");
        finding->no_fix = "The remedy lies outside the job: test NCCL alone, and mend the link.";
    } else if (lateness > failure->end - late->arrival) {
        finding->cause = ss_format(
            arena, "%s %s the call %s after %s, %s. The process group's timeout is %s.",
            ss_capitalised(arena, ss_ranks_describe(arena, &late->ranks)),
            ss_verb(&late->ranks, "makes", "make"), ss_format_seconds(arena, lateness),
            ss_ranks_describe(arena, &early->ranks), delay_of(arena, plan, late), timeout);
    } else {
        finding->cause = ss_format(
            arena, "The links need %s to carry the call, and the process group's timeout is %s.",
            ss_format_seconds(arena, failure->end - late->arrival), timeout);
    }
}

static const char *summarise(ss_arena *arena, const ss_collective_failure *failure,
                             const ss_finding *finding)
{
    const char *call =
        ss_format(arena, "collective %" PRIu64 " of the %s group", failure->seq, finding->comm);
    switch (finding->kind) {
    case SS_HANG:
        return ss_format(arena, "%s never %s %s", ss_ranks_describe(arena, &finding->missing),
                         ss_verb(&finding->missing, "joins", "join"), call);
    case SS_TIMEOUT:
        return ss_format(arena, "%s does not end in time", call);
    case SS_CROSSED_COLLECTIVE:
        return ss_format(arena, "%s pairs calls of one size that carry different data", call);
    default:
        return ss_format(arena, "the ranks make different calls as %s", call);
    }
}

ss_finding ss_collective_finding(ss_arena *arena, const ss_plan *plan,
                                 const ss_collective_failure *failure)
{
    static const ss_finding_kind kinds[] = {[SS_MATCH_MISMATCH] = SS_COLLECTIVE_MISMATCH,
                                            [SS_MATCH_UNEVEN] = SS_COLLECTIVE_MISMATCH,
                                            [SS_MATCH_CROSSED] = SS_CROSSED_COLLECTIVE,
                                            [SS_MATCH_HANG] = SS_HANG,
                                            [SS_MATCH_TIMEOUT] = SS_TIMEOUT};
    ss_finding finding = {.kind = kinds[failure->status],
                          .action = (int32_t)failure->section,
                          .seq = failure->seq,
                          .comm = plan->comms.at[failure->comm].name,
                          .calls = list_calls(arena, plan, failure),
                          .symptom = ss_collective_symptom(arena, plan, failure)};
    SS_EACH (caller, failure->callers)
        ss_ranks_merge(arena, &finding.ranks, &caller->ranks);
    SS_EACH (caller, failure->absent)
        ss_ranks_merge(arena, &finding.missing, &caller->ranks);
    finding.summary = summarise(arena, failure, &finding);
    if (failure->status == SS_MATCH_TIMEOUT)
        explain_timeout(arena, plan, failure, &finding);
    else if (failure->status == SS_MATCH_UNEVEN)
        finding.cause = uneven_cause(arena, plan, failure);
    else
        finding.cause = ss_divergence_cause(arena, plan, failure);
    return finding;
}

ss_finding ss_stuck_finding(ss_arena *arena, const ss_result *result)
{
    const ss_collective_failure *foreseen = &result->predicted->stall;
    ss_finding finding = {.kind = SS_HANG,
                          .action = SS_NONE,
                          .summary = "the GPUs did not finish a collective in time",
                          .cause = "The plan's calls match, so a GPU or a link is at fault.",
                          .no_fix = "The remedy lies outside the job: test NCCL alone."};
    if (foreseen->status)
        finding = ss_collective_finding(arena, result->plan, foreseen);
    else
        ss_ranks_add(arena, &finding.ranks, 0, result->job->world_size - 1);
    finding.cause = ss_format(arena, "%s On the GPUs: %s.", finding.cause,
                              ss_enumerate(arena, &result->evidence->stuck, PARTIES_SHOWN));
    return finding;
}
