/* The guesses behind a result that neither the job's reader nor the model's builder knows of. */
#include "common/exec/execute.h"
#include "common/explain/cause.h"
#include "common/explain/words.h"

void ss_list_assumptions(ss_arena *arena, ss_result *result)
{
    const ss_job *job = result->job;
    ss_strings *list = &result->assumptions;
    SS_EACH (assumption, job->assumptions)
        SS_PUSH(arena, *list, *assumption);
    SS_EACH (assumption, result->model->assumptions)
        ss_strings_add_once(arena, list, *assumption);
    SS_PUSH(arena, *list,
            ss_format(arena,
                      "The CUDA context, cuBLAS%s are taken to hold %s of each GPU outside "
                      "PyTorch's allocator.",
                      job->world_size > 1 ? " and NCCL" : "",
                      ss_format_bytes(arena, ss_outside_allocator_bytes(job))));
    if (job->cluster.host_memory)
        SS_PUSH(arena, *list,
                "Host memory counts tensors alone, not Python, data loaders or the page cache, and "
                "a node's ranks are taken to reach their peaks together.");
    if (job->env.expandable_segments && !ss_rule_holds(&job->releases, SS_TORCH_EXPANDS_SEGMENTS))
        SS_PUSH(arena, *list, "expandable_segments is applied, although it came with torch 2.1.");
}
