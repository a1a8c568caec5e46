#include "common/report/html/memory_chart.h"

#include <math.h>

#include "common/base/size.h"
#include "common/report/figures.h"

#define PROMINENT_SHARE 0.25 /* of an action's width */

static const ss_gpu_memory *level_at(const ss_skyline *sky, uint32_t place, uint32_t device)
{
    return &sky->recording->levels
                .at[ss_level_index(sky->result->job, sky->recording, place, device)];
}

static uint32_t fullest_device(const ss_skyline *sky)
{
    uint32_t fullest = 0;
    uint64_t most = 0;
    for (uint32_t place = 0; place < sky->recording->reached; place++)
        for (uint32_t device = 0; device < sky->result->job->cluster.gpus_per_rank; device++)
            if (level_at(sky, place, device)->allocated > most) {
                most = level_at(sky, place, device)->allocated;
                fullest = device;
            }
    return fullest;
}

static void find_actions(ss_skyline *sky)
{
    for (; sky->places < sky->recording->reached; sky->places++) {
        uint32_t action = sky->ops[sky->places].action;
        if (sky->places && ss_is_never_reached(sky->result, action))
            break;
        if (!sky->places || action != sky->ops[sky->places - 1].action)
            SS_PUSH(sky->arena, sky->stretches, (ss_stretch){action, sky->places});
        sky->stretches.at[sky->stretches.count - 1].count++;
    }
}

/* Widths follow the actions' lengths only loosely, and one that runs short gets more. */
static void lay_out_actions(ss_skyline *sky)
{
    double mean = 0;
    SS_EACH (part, sky->stretches)
        mean += sqrt(part->count) / (double)sky->stretches.count;
    double total = 0;
    SS_EACH (part, sky->stretches) {
        bool is_short = sky->shortage && sky->shortage->refused.at[0].op->action == part->action;
        part->width = sqrt(part->count) + (is_short ? 2 * mean : mean / 2);
        total += part->width;
    }
    int columns =
        SS_SKYLINE_COLUMNS - (sky->shortage && sky->shortage->fatal ? SS_FATAL_COLUMNS : 0);
    double left = 0;
    SS_EACH (part, sky->stretches) {
        part->left = left;
        part->width *= columns / total;
        left += part->width;
    }
}

/* How much a place stands out: a large allocation lasts only a few, and would be a hairline. */
static double prominence(const ss_skyline *sky, uint32_t place)
{
    double before = place ? (double)level_at(sky, place - 1, sky->device)->allocated : 0;
    double rise = fmax((double)level_at(sky, place, sky->device)->allocated - before, 0);
    return rise * rise;
}

static void lay_out_places(ss_skyline *sky, const ss_stretch *part)
{
    double total = 0;
    for (uint32_t i = 0; i < part->count; i++)
        total += prominence(sky, part->first + i);
    double share = total > 0 ? PROMINENT_SHARE : 0;
    double left = part->left;
    for (uint32_t place = part->first; place < part->first + part->count; place++) {
        sky->column_of[place] = (uint16_t)fmin(left, SS_SKYLINE_COLUMNS - 1);
        left += part->width *
                ((1 - share) / part->count + share * prominence(sky, place) / fmax(total, 1));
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
static void fill_columns(ss_skyline *sky)
{
    for (uint32_t place = 0; place < sky->places; place++) {
        const ss_gpu_memory *level = level_at(sky, place, sky->device);
        size_t first = sky->column_of[place];
        size_t end = place + 1 < sky->places ? sky->column_of[place + 1] : SS_SKYLINE_COLUMNS;
        if (level->allocated > sky->columns[sky->peak].allocated) {
            sky->peak = first;
            sky->peak_place = place;
        }
        for (size_t column = first; column < ss_max(end, first + 1); column++)
            raise_column(&sky->columns[column], level);
    }
}

static const ss_shortage *own_shortage(const ss_exhibit *exhibit, uint32_t rank)
{
    const ss_result *result = exhibit->result;
    const ss_shortage *shortage = &result->evidence->shortage;
    if (!ss_findings_find(&result->findings, SS_OUT_OF_MEMORY))
        return NULL;
    const uint32_t *class_of = result->plan->class_of;
    bool is_own =
        exhibit->is_measured ? shortage->rank == rank : class_of[shortage->rank] == class_of[rank];
    return is_own ? shortage : NULL;
}

const ss_skyline *ss_skyline_of(ss_arena *arena, const ss_exhibit *exhibit)
{
    const ss_recording *recording = &exhibit->recordings.at[0];
    ss_skyline *sky = SS_NEW(arena, ss_skyline, 1);
    *sky = (ss_skyline){.arena = arena,
                        .result = exhibit->result,
                        .recording = recording,
                        .ops = ss_recorded_program(exhibit, recording)->ops.at,
                        .shortage = own_shortage(exhibit, recording->rank),
                        .column_of = SS_NEW(arena, uint16_t, recording->reached)};
    sky->device = sky->shortage ? sky->shortage->refused.at[0].op->device : fullest_device(sky);
    find_actions(sky);
    lay_out_actions(sky);
    SS_EACH (part, sky->stretches)
        lay_out_places(sky, part);
    fill_columns(sky);
    return sky;
}
