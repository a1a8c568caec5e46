/* The addresses of device memory. Pages that nobody touches cost nothing. Call under the lock. */
#ifndef SS_VGPU_CORE_SPACE_H
#define SS_VGPU_CORE_SPACE_H

#include <stddef.h>

#define SS_PAGE_BYTES ((size_t)2 << 20) /* a GPU's */

/* PyTorch's allocator breaks ties by address, so these come in the same order in every launch,
 * whatever else the process maps. `alignment` is a multiple of the page. */
char *ss_space_reserve(size_t bytes, size_t alignment);
void ss_space_release(char *start);

/* Makes reserved addresses usable, holding zeros; and the reverse. */
void ss_space_map(char *start, size_t bytes);
void ss_space_unmap(char *start, size_t bytes);

/* For pinned memory, which a data loader's thread takes in real time. Needs no lock. */
char *ss_space_map_apart(size_t bytes);
void ss_space_unmap_apart(char *start, size_t bytes);

#endif
