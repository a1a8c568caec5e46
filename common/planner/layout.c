#include "common/planner/layout.h"

#include "common/base/hash.h"
#include "common/base/size.h"

ss_slice ss_entry_slice(const ss_entry *entry, uint32_t part)
{
    uint64_t part_start = part * entry->chunk;
    uint64_t from = ss_max(part_start, entry->start);
    uint64_t to = ss_min(part_start + entry->chunk, entry->start + entry->numel);
    if (from >= to)
        return (ss_slice){.weight = entry->weight};
    return (ss_slice){.weight = entry->weight,
                      .first = from - entry->start,
                      .count = to - from,
                      .offset = entry->base + from - part_start};
}

uint64_t ss_layout_part_numel(const ss_layout *layout, uint32_t part)
{
    if (!layout->packed)
        return layout->part_numel;
    uint64_t numel = 0;
    SS_EACH (entry, layout->entries)
        numel += ss_entry_slice(entry, part).count;
    return numel;
}

uint64_t ss_layout_numel(const ss_layout *layout)
{
    if (!layout->packed)
        return layout->part_numel * layout->parts;
    uint64_t numel = 0;
    SS_EACH (entry, layout->entries)
        numel += entry->numel;
    return numel;
}

uint64_t ss_layout_signature(const ss_layout *layout)
{
    uint64_t hash = ss_key_with(layout->parts * 2ULL + layout->packed, layout->part_numel);
    SS_EACH (entry, layout->entries) {
        hash = ss_key_with(ss_key_with(hash, (uint64_t)entry->weight), entry->start);
        hash = ss_key_with(ss_key_with(hash, entry->chunk), entry->base);
    }
    return hash;
}

ss_layout ss_rows_layout(ss_arena *arena, const ss_model *model, const int32_t *weights,
                         size_t count, uint32_t parts)
{
    ss_layout layout = {.parts = parts};
    layout.entries.at = SS_NEW(arena, ss_entry, count);
    layout.entries.count = count;
    for (size_t i = 0; i < count; i++) {
        const ss_tensor *tensor = &model->parameters.at[weights[i]];
        uint64_t rows = tensor->shape.rank ? ss_max(tensor->shape.dims[0], 1) : 1;
        uint64_t chunk = ss_div_up(rows, parts) * (tensor->numel / rows);
        layout.entries.at[i] = (ss_entry){.weight = weights[i],
                                          .numel = tensor->numel,
                                          .chunk = chunk,
                                          .base = layout.part_numel};
        layout.part_numel += chunk;
    }
    return layout;
}

bool ss_layout_tiles(const ss_layout *layout)
{
    SS_EACH (entry, layout->entries) {
        if (entry->start + entry->numel > entry->chunk * layout->parts)
            return false;
        if (!layout->packed && entry->base + entry->chunk > layout->part_numel)
            return false;
        if (entry == layout->entries.at)
            continue;
        const ss_entry *before = entry - 1;
        bool beside = entry->base >= before->base + before->chunk;
        bool after = entry->base == before->base && entry->chunk == before->chunk &&
                     entry->start >= before->start + before->numel;
        if (!beside && !after)
            return false;
    }
    return true;
}
