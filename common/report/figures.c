#include "common/report/figures.h"

#include "common/exec/execute.h"
#include "common/exec/measured.h"
#include "common/findings/words.h"
#include "common/plan/cursor.h"

#define LONGEST_TITLE 32

ss_capacity ss_capacity_of(const ss_result *result)
{
    const ss_measured *measured = result->ran ? result->ran->measured : NULL;
    uint64_t total = measured ? measured->capacity : result->plan->machine.cluster.gpu_memory;
    uint64_t outside =
        measured ? measured->outside_allocator : ss_outside_allocator_bytes(&result->plan->machine);
    return (ss_capacity){total, total - ss_min(total, outside)};
}

bool ss_is_never_reached(const ss_result *result, uint32_t section)
{
    int32_t killed_in = result->predicted->host_oom_at;
    return section && (result->plan->runtime.rejection ||
                       (killed_in != SS_NONE && section > (uint32_t)killed_in));
}

static size_t first_op_of(const ss_program *program, uint32_t section)
{
    size_t low = 0;
    for (size_t high = program->ops.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (program->ops.at[middle].section < section)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool begins_step(const ss_op *op)
{
    return op->kind == SS_OP_BEGIN_STEP;
}

/* Rank 0's. No loop leaves its section. */
static uint64_t steps_in(const ss_plan *plan, uint32_t section)
{
    const ss_program *program = ss_plan_program(plan, 0);
    size_t first = first_op_of(program, section);
    ss_program part = {.ops.count = first_op_of(program, section + 1) - first};
    if (!part.ops.count)
        return 0;
    part.ops.at = &program->ops.at[first];
    return ss_program_count(&part, begins_step);
}

const char *ss_section_title(ss_arena *arena, const ss_result *result, uint32_t section)
{
    const char *name = ss_printable(arena, result->plan->sections.at[section].name);
    uint64_t repeat = result->job && section ? result->job->program.at[section - 1].repeat
                                             : steps_in(result->plan, section);
    name = ss_shorten(arena, name, LONGEST_TITLE);
    return repeat > 1 ? ss_format(arena, "%s x %s", name, ss_format_count(arena, repeat)) : name;
}

static ss_memory_row make_row(ss_arena *arena, const ss_result *result, uint32_t first,
                              uint32_t last)
{
    const ss_outcome *outcome = result->predicted;
    const ss_finding *oom = ss_findings_find(&result->findings, SS_OUT_OF_MEMORY);
    ss_memory_row row = {0};
    for (uint32_t section = first; section <= last; section++) {
        const ss_section_memory *memory = &outcome->sections[section];
        if (memory->peak.allocated > row.most.peak.allocated)
            row.most.peak = memory->peak;
        row.most.peak_reserved = ss_max(row.most.peak_reserved, memory->peak_reserved);
        row.most.host_peak = ss_max(row.most.host_peak, memory->host_peak);
        row.is_oom |= oom && oom->action == (int32_t)section;
        row.is_host_oom |= outcome->host_oom_at == (int32_t)section;
    }
    row.label = first == last
                    ? ss_format(arena, "%u %s", first, ss_section_title(arena, result, first))
                    : ss_format(arena, "actions %u-%u", first, last);
    return row;
}

ss_memory_rows ss_list_memory_rows(ss_arena *arena, const ss_result *result, uint32_t most)
{
    const ss_outcome *outcome = result->predicted;
    uint32_t last = (uint32_t)result->plan->sections.count - 1;
    while (last && (!outcome->sections[last].reached || ss_is_never_reached(result, last)))
        last--;
    uint32_t span = (uint32_t)ss_div_up(last + 1, most);
    ss_memory_rows rows = {0};
    for (uint32_t first = 0; first <= last; first += span)
        SS_PUSH(arena, rows,
                make_row(arena, result, first, (uint32_t)ss_min(first + span - 1, last)));
    return rows;
}
