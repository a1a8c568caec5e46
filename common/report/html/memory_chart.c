#include "common/report/html/memory_chart.h"

#include <math.h>

#include "common/base/size.h"
#include "common/report/figures.h"

#define PROMINENT_SHARE 0.25 /* of a section's width */

static const ss_gpu_memory *level_at(const ss_memory_chart *layout, uint32_t place, uint32_t device)
{
    return &layout->recording->levels
                .at[ss_level_index(layout->result->plan, layout->recording, place, device)];
}

static uint32_t fullest_device(const ss_memory_chart *layout)
{
    uint32_t fullest = 0;
    uint64_t most = 0;
    for (uint32_t place = 0; place < layout->recording->reached; place++)
        for (uint32_t device = 0; device < layout->result->plan->machine.cluster.gpus_per_rank;
             device++)
            if (level_at(layout, place, device)->allocated > most) {
                most = level_at(layout, place, device)->allocated;
                fullest = device;
            }
    return fullest;
}

static void find_sections(ss_memory_chart *layout)
{
    for (; layout->places < layout->recording->reached; layout->places++) {
        uint32_t section = layout->ops[layout->places].section;
        if (layout->places && ss_is_never_reached(layout->result, section))
            break;
        if (!layout->places || section != layout->ops[layout->places - 1].section)
            SS_PUSH(layout->arena, layout->sections, (ss_chart_section){section, layout->places});
        layout->sections.at[layout->sections.count - 1].count++;
    }
}

/* Widths follow the sections' lengths only loosely, and one that runs out of memory gets more. */
static void lay_out_sections(ss_memory_chart *layout)
{
    double mean = 0;
    SS_EACH (part, layout->sections)
        mean += sqrt(part->count) / (double)layout->sections.count;
    double total = 0;
    SS_EACH (part, layout->sections) {
        bool is_oom = layout->oom && layout->oom->failed.at[0].op->section == part->section;
        part->width = sqrt(part->count) + (is_oom ? 2 * mean : mean / 2);
        total += part->width;
    }
    int columns = SS_MEMORY_COLUMNS - (layout->oom && layout->oom->fatal ? SS_FATAL_COLUMNS : 0);
    double left = 0;
    SS_EACH (part, layout->sections) {
        part->left = left;
        part->width *= columns / total;
        left += part->width;
    }
}

/* How much a place stands out: a large allocation lasts only a few, and would be a hairline. */
static double prominence(const ss_memory_chart *layout, uint32_t place)
{
    double before = place ? (double)level_at(layout, place - 1, layout->device)->allocated : 0;
    double rise = fmax((double)level_at(layout, place, layout->device)->allocated - before, 0);
    return rise * rise;
}

static void lay_out_places(ss_memory_chart *layout, const ss_chart_section *part)
{
    double total = 0;
    for (uint32_t i = 0; i < part->count; i++)
        total += prominence(layout, part->first + i);
    double share = total > 0 ? PROMINENT_SHARE : 0;
    double left = part->left;
    for (uint32_t place = part->first; place < part->first + part->count; place++) {
        layout->column_of[place] = (uint16_t)fmin(left, SS_MEMORY_COLUMNS - 1);
        left += part->width *
                ((1 - share) / part->count + share * prominence(layout, place) / fmax(total, 1));
    }
}

static void raise_column(ss_gpu_memory *column, const ss_gpu_memory *level)
{
    uint64_t reserved = ss_max(column->reserved, level->reserved);
    if (level->allocated > column->allocated)
        *column = *level;
    column->reserved = reserved;
}

/* A column shows its fullest moment, so that no peak is lost. */
static void fill_columns(ss_memory_chart *layout)
{
    for (uint32_t place = 0; place < layout->places; place++) {
        const ss_gpu_memory *level = level_at(layout, place, layout->device);
        size_t first = layout->column_of[place];
        size_t end = place + 1 < layout->places ? layout->column_of[place + 1] : SS_MEMORY_COLUMNS;
        if (level->allocated > layout->columns[layout->peak].allocated) {
            layout->peak = first;
            layout->peak_place = place;
        }
        for (size_t column = first; column < ss_max(end, first + 1); column++)
            raise_column(&layout->columns[column], level);
    }
}

static const ss_oom *own_oom(const ss_report_data *data, const ss_recording *recording)
{
    uint32_t rank = recording->rank;
    const ss_result *result = data->result;
    const ss_oom *oom = &result->evidence->oom;
    if (!ss_findings_find(&result->findings, SS_OUT_OF_MEMORY) || !oom->failed.count)
        return NULL;
    const uint32_t *class_of = result->plan->class_of;
    bool is_own = data->is_measured ? oom->rank == rank : class_of[oom->rank] == class_of[rank];
    /* A script's allocations may fail sooner in our allocator than they did in PyTorch's. */
    if (is_own && result->covered)
        is_own = oom->failed.at[0].op - ss_recorded_program(data, recording)->ops.at <
                 recording->reached;
    return is_own ? oom : NULL;
}

const ss_memory_chart *ss_memory_chart_of(ss_arena *arena, const ss_report_data *data)
{
    const ss_recording *recording = &data->recordings.at[0];
    ss_memory_chart *layout = SS_NEW(arena, ss_memory_chart, 1);
    *layout = (ss_memory_chart){.arena = arena,
                                .result = data->result,
                                .recording = recording,
                                .ops = ss_recorded_program(data, recording)->ops.at,
                                .oom = own_oom(data, recording),
                                .column_of = SS_NEW(arena, uint16_t, recording->reached)};
    layout->device = layout->oom ? layout->oom->failed.at[0].op->device : fullest_device(layout);
    find_sections(layout);
    lay_out_sections(layout);
    SS_EACH (part, layout->sections)
        lay_out_places(layout, part);
    fill_columns(layout);
    return layout;
}
