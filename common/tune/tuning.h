/* What the search finds. */
#ifndef SS_TUNE_TUNING_H
#define SS_TUNE_TUNING_H

#include "common/findings/throughput.h"

/* Settings, and what simulating them gave. */
typedef struct ss_candidate {
    ss_fix change; /* from the job as given; no title and an empty set if there is none */
    ss_throughput speed;
    uint64_t peak_allocated, peak_reserved;
    uint64_t batch, global_batch, gpus;
    bool is_tight; /* it has the tight_memory warning */
} ss_candidate;
typedef SS_VEC(ss_candidate) ss_candidates;

/* A candidate is NULL if none passes. */
typedef struct ss_tuning {
    const ss_result *given;
    ss_candidates fastest;             /* best first */
    ss_candidate *largest_given_batch; /* with no other change */
    ss_candidate *largest_batch, *fewest_gpus;
    const ss_result *leanest; /* if nothing passes, the settings that need the least memory */
    ss_fix leanest_change;
    const ss_strings *assumptions;
    uint64_t trials;
} ss_tuning;

#endif
