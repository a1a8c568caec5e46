#include "launch/vgpu/core/regions.h"

#include <string.h>

static size_t first_ending_after(const ss_regions *regions, uintptr_t address)
{
    size_t low = 0, high = regions->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if ((uintptr_t)regions->at[middle].start + regions->at[middle].bytes > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

ss_region *ss_regions_find(const ss_regions *regions, const void *start, size_t bytes)
{
    size_t i = first_ending_after(regions, (uintptr_t)start);
    bool overlaps =
        i < regions->count && (uintptr_t)regions->at[i].start < (uintptr_t)start + bytes;

    return overlaps ? &regions->at[i] : NULL;
}

void ss_regions_add(ss_regions *regions, ss_region region)
{
    size_t i = first_ending_after(regions, (uintptr_t)region.start);

    SS_APPEND(*regions, region);
    memmove(&regions->at[i + 1], &regions->at[i], (regions->count - 1 - i) * sizeof region);
    regions->at[i] = region;
}

void ss_regions_remove(ss_regions *regions, ss_region *region)
{
    regions->count--;
    memmove(region, region + 1, (regions->at + regions->count - region) * sizeof *region);
}
