#include "common/planner/autograd/tags.h"

#include "common/planner/emit.h"

static ss_tag output_tag(const ss_planner *p, ss_split split)
{
    ss_tristate dtensor = p->job->parallel.tensor.dtensor_output;
    bool replicates = ss_holds(p, SS_TORCH_REPLICATES_TP_OUTPUT);
    if (dtensor == SS_YES || (dtensor == SS_UNSET && replicates && split == SS_COLWISE))
        return SS_TAG_DTENSOR;
    return split == SS_COLWISE && !replicates ? SS_TAG_SLICE : SS_TAG_PLAIN;
}

static void tag_operator(ss_planner *p, const ss_step *step)
{
    ss_value_state *values = p->tape->values;
    unsigned seen = 0;
    for (int i = 0; i < step->input_count; i++)
        seen |= 1U << values[step->inputs[i]].tag;
    ss_tag highest = seen ? (ss_tag)(31 - __builtin_clz(seen)) : SS_TAG_CONSTANT;
    values[step->output].tag =
        highest == SS_TAG_CONSTANT && step->weight_count ? SS_TAG_PLAIN : highest;
    if (p->tape->split_depth)
        return; /* a parallelised module converts its own input */

    ss_fault fault = ss_new_fault(SS_FAULT_NONE, step->module, SS_NONE);
    fault.text = step->name;
    bool multiplies_weight = step->weight_count && step->work == SS_WORK_GEMM;
    if (highest == SS_TAG_DTENSOR && (seen != 1U << SS_TAG_DTENSOR || step->weight_count))
        fault.kind = SS_FAULT_MIXED_TENSOR;
    else if (highest == SS_TAG_SLICE && ((seen & 1U << SS_TAG_PLAIN) || multiplies_weight))
        fault.kind = SS_FAULT_LOCAL_SLICE;
    if (fault.kind)
        ss_raise(p, fault);
}

void ss_tag_step(ss_planner *p, const ss_step *step)
{
    if (p->job->parallel.tensor.size == 1 || p->tape->recomputing)
        return;
    ss_split split = p->model->modules.at[step->module].split;
    if (step->kind == SS_STEP_OP) {
        tag_operator(p, step);
    } else if (split && step->kind == SS_STEP_ENTER) {
        p->tape->split_depth++;
    } else if (split && step->kind == SS_STEP_EXIT) {
        p->tape->split_depth--;
        for (int i = 0; i < step->input_count; i++)
            p->tape->values[step->inputs[i]].tag = output_tag(p, split);
    }
}
