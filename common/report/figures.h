/* A result's memory figures, as every kind of report shows them. */
#ifndef SS_REPORT_FIGURES_H
#define SS_REPORT_FIGURES_H

#include "common/findings/result.h"

typedef struct ss_capacity {
    uint64_t total;
    uint64_t usable; /* less what CUDA, NCCL and cuBLAS hold outside the allocator */
} ss_capacity;

/* Of one GPU: as measured, if it was. */
ss_capacity ss_capacity_of(const ss_result *result);

/* A section, or a run of them. */
typedef struct ss_memory_row {
    const char *label;      /* "3 save_model", "1 step x 100", "actions 40-59" */
    ss_section_memory most; /* predicted */
    bool is_oom;            /* a GPU runs out of memory */
    bool is_host_oom;
} ss_memory_row;
typedef SS_VEC(ss_memory_row) ss_memory_rows;

/* The sections that are reached, in at most `most` rows. */
ss_memory_rows ss_list_memory_rows(ss_arena *arena, const ss_result *result, uint32_t most);

/* Whether the job is dead before this section. The simulation goes on after a node's memory has run
 * out, and after settings that the launcher refuses. */
bool ss_is_never_reached(const ss_result *result, uint32_t section);

/* "step x 100" */
const char *ss_section_title(ss_arena *arena, const ss_result *result, uint32_t section);

#endif
