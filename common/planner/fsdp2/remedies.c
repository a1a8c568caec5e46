#include "common/planner/fsdp2/diagnostics.h"

static void last_for_fault(ss_advice *advice, const ss_fault *fault)
{
    if (fault->kind == SS_FAULT_MIXED_DTYPES)
        ss_offer_release(advice, SS_TORCH_MIXES_FROZEN_DTYPES, true,
                         "lets frozen parameters differ in dtype");
    if (fault->kind == SS_FAULT_STILL_GATHERED) {
        ss_offer(advice, "reshard", "pass reshard_after_forward=True to every fully_shard call");
        ss_set(advice, "parallel.reshard_after_forward", "true");
    }
    if (fault->kind == SS_FAULT_NO_FSDP2) {
        ss_offer_release(advice, SS_TORCH_HAS_FSDP2, true, "has FSDP2");
        ss_offer(advice, "api", "shard with FSDP1");
        ss_set(advice, "parallel.api", "fsdp1");
    }
}

const ss_engine_remedies ss_fsdp2_remedies = {
    .last_for_fault = last_for_fault,
    .offloaded_save = "StateDictOptions(full_state_dict=True, cpu_offload=True)",
    .summon = "between unshard() and reshard() of its unit",
};
