#include "launch/vgpu/core/space.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "launch/vgpu/core/client.h"
#include "launch/vgpu/core/regions.h"

/* With expandable segments each stream reserves twice a GPU's capacity. */
#define MOST_BYTES ((size_t)1 << 44)
#define LEAST_BYTES ((size_t)1 << 30)
#define FLAGS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

static char *bottom, *top;
static ss_regions reserved;

static void claim_space(void)
{
    for (size_t bytes = MOST_BYTES; bytes >= LEAST_BYTES; bytes /= 2) {
        char *start = mmap(NULL, bytes, PROT_NONE, FLAGS, -1, 0);
        if (start != MAP_FAILED) {
            bottom = start;
            top = start + bytes;
            return;
        }
    }
}

/* The highest place that fits between two addresses, or NULL. */
static char *place_between(char *low, char *high, size_t bytes, size_t alignment)
{
    if ((size_t)(high - low) < bytes)
        return NULL;
    size_t excess = (uintptr_t)(high - bytes) % alignment;
    return (size_t)(high - low) - bytes >= excess ? high - bytes - excess : NULL;
}

/* From the top down, as the driver's come. */
char *ss_space_reserve(size_t bytes, size_t alignment)
{
    if (!top)
        claim_space();
    bytes = ss_round_up(bytes, SS_PAGE_BYTES);
    for (size_t i = reserved.count + 1; top && i-- > 0;) {
        char *low = i ? reserved.at[i - 1].start + reserved.at[i - 1].bytes : bottom;
        char *high = i < reserved.count ? reserved.at[i].start : top;
        char *start = place_between(low, high, bytes, alignment);
        if (start) {
            ss_regions_add(&reserved, (ss_region){start, bytes});
            return start;
        }
    }
    ss_unsupported("%zu more bytes of GPU addresses (see `ulimit -v`)", bytes);
}

void ss_space_release(char *start)
{
    ss_region *region = ss_regions_find(&reserved, start, 1);

    ss_space_unmap(start, region->bytes);
    ss_regions_remove(&reserved, region);
}

static char *map(char *start, size_t bytes, int protection)
{
    start = mmap(start, bytes, protection, start ? FLAGS | MAP_FIXED : FLAGS, -1, 0);
    if (start == MAP_FAILED)
        ss_unsupported("mapping %zu bytes on this machine (%s; see vm.overcommit_memory)", bytes,
                       strerror(errno));
    /* Else one small tensor would cost a huge page. */
    if (protection != PROT_NONE)
        (void)madvise(start, bytes, MADV_NOHUGEPAGE);
    return start;
}

void ss_space_map(char *start, size_t bytes)
{
    map(start, bytes, PROT_READ | PROT_WRITE);
}

void ss_space_unmap(char *start, size_t bytes)
{
    map(start, bytes, PROT_NONE);
}

char *ss_space_map_apart(size_t bytes)
{
    return map(NULL, bytes, PROT_READ | PROT_WRITE);
}

void ss_space_unmap_apart(char *start, size_t bytes)
{
    (void)munmap(start, bytes);
}
