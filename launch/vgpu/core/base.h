/* What the whole library needs. It lives as long as its host process and frees object by object,
 * so it uses the heap and not arenas. */
#ifndef SS_VGPU_CORE_BASE_H
#define SS_VGPU_CORE_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/base/arena.h"
#include "common/base/size.h"

/* Neither fails, and the first gives zeros. */
void *ss_heap_alloc(size_t bytes);
void *ss_heap_grow(void *items, size_t *capacity, size_t needed, size_t size);
int ss_heap_free(void *memory); /* gives 0, as a status */

#define SS_HEAP_NEW(type) ((type *)ss_heap_alloc(sizeof(type)))

/* SS_PUSH, on the heap. */
#define SS_APPEND(vec, ...)                                                                        \
    ((vec).at = ss_heap_grow((vec).at, &(vec).capacity, (vec).count + 1, sizeof *(vec).at),        \
     (vec).at[(vec).count++] = (__VA_ARGS__))

/* Returns a status that is not 0, which every one of NVIDIA's libraries uses for success. */
#define SS_CHECK(call)                                                                             \
    do {                                                                                           \
        int status_ = (call);                                                                      \
        if (status_)                                                                               \
            return status_;                                                                        \
    } while (0)

/* The status of storing a result. A table defines SS_INVALID, its status for a null pointer. */
#define SS_GIVE(out, value) ((out) ? (*(out) = (value), 0) : SS_INVALID)

#endif
