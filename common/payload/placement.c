#include "common/payload/placement.h"

#include "common/base/size.h"

static void add_slice(ss_arena *arena, struct ss_placed_entry *entry, ss_slice slice)
{
    SS_PUSH(arena, entry->cut, slice);
    size_t last = entry->joined.count - 1;
    if (entry->joined.count &&
        entry->joined.at[last].offset + entry->joined.at[last].count == slice.offset)
        entry->joined.at[last].count += slice.count;
    else
        SS_PUSH(arena, entry->joined, slice);
}

ss_placement *ss_place(ss_arena *arena, const ss_layout *layout, uint64_t stride)
{
    ss_placement *placement = SS_NEW(arena, ss_placement, 1);
    placement->layout = layout;
    placement->is_even = stride == 1 && !layout->packed;
    placement->offsets = SS_NEW(arena, uint64_t, layout->parts + 1);
    placement->entries = SS_NEW(arena, struct ss_placed_entry, layout->entries.count);
    for (uint32_t part = 0; part < layout->parts; part++) {
        uint64_t start = placement->offsets[part];
        uint64_t packed = 0;
        for (size_t i = 0; i < layout->entries.count; i++) {
            ss_slice slice = ss_entry_slice(&layout->entries.at[i], part);
            uint64_t end = ss_div_up(slice.first + slice.count, stride);
            slice.first = ss_div_up(slice.first, stride);
            slice.count = end - slice.first;
            slice.offset = start + (placement->is_even ? slice.offset : packed);
            packed += slice.count;
            if (slice.count)
                add_slice(arena, &placement->entries[i], slice);
        }
        placement->offsets[part + 1] = start + (placement->is_even ? layout->part_numel : packed);
    }
    return placement;
}

uint64_t ss_placed_count(const ss_placement *placement, uint32_t part)
{
    return part == SS_WHOLE ? placement->offsets[placement->layout->parts]
                            : placement->offsets[part + 1] - placement->offsets[part];
}

/* The slices of one weight that a view holds, by rising `first`. */
typedef struct slices {
    const ss_slice *next, *end;
    uint64_t origin; /* the offset in the whole at which the view's data starts */
} slices;

static slices slices_of_part(const ss_buffer_view *view, const struct ss_placed_entry *entry)
{
    uint64_t origin = view->placement->offsets[view->part];
    size_t low = 0;
    for (size_t high = entry->cut.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (entry->cut.at[middle].offset < origin)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == entry->cut.count ||
        entry->cut.at[low].offset >= view->placement->offsets[view->part + 1])
        return (slices){0};
    return (slices){&entry->cut.at[low], &entry->cut.at[low + 1], origin};
}

/* Layouts mostly list weights in one order, so the search starts where the last one ended. */
static slices slices_of(const ss_buffer_view *view, int32_t weight, size_t *hint)
{
    const ss_layout *layout = view->placement->layout;
    for (size_t tried = 0; tried < layout->entries.count; tried++) {
        const struct ss_placed_entry *entry = &view->placement->entries[*hint];
        if (layout->entries.at[*hint].weight != weight)
            *hint = (*hint + 1) % layout->entries.count;
        else if (view->part != SS_WHOLE)
            return slices_of_part(view, entry);
        else if (entry->joined.count)
            return (slices){entry->joined.at, entry->joined.at + entry->joined.count, 0};
    }
    return (slices){0};
}

/* Find the next run that all hold, and step past the slices that end with it. False at the end. */
static bool next_run(const ss_buffer_view *views, slices *held, int count, ss_shared_run *run)
{
    uint64_t end = UINT64_MAX;
    run->first = 0;
    for (int i = 0; i < count; i++) {
        if (held[i].next == held[i].end)
            return false;
        run->first = ss_max(run->first, held[i].next->first);
        end = ss_min(end, held[i].next->first + held[i].next->count);
    }
    run->count = end > run->first ? end - run->first : 0;
    for (int i = 0; i < count; i++) {
        const ss_slice *slice = held[i].next;
        uint64_t offset = slice->offset - held[i].origin + run->first - slice->first;
        run->at[i] = run->count ? views[i].data + offset * views[i].element_bytes : NULL;
        held[i].next += slice->first + slice->count == end;
    }
    return true;
}

void ss_visit_shared_runs(const ss_buffer_view *views, int count,
                          void (*visit)(void *context, const ss_shared_run *run), void *context)
{
    const ss_layout *shortest = views[0].placement->layout;
    for (int i = 1; i < count; i++)
        if (views[i].placement->layout->entries.count < shortest->entries.count)
            shortest = views[i].placement->layout;
    size_t hints[SS_MAX_VIEWS] = {0};
    SS_EACH (entry, shortest->entries) {
        slices held[SS_MAX_VIEWS];
        for (int i = 0; i < count; i++)
            held[i] = slices_of(&views[i], entry->weight, &hints[i]);
        ss_shared_run run = {.weight = entry->weight};
        while (next_run(views, held, count, &run))
            if (run.count)
                visit(context, &run);
    }
}
