/* What the parts of the search share. Private to tune/. */
#ifndef SS_TUNE_TUNER_H
#define SS_TUNE_TUNER_H

#include "common/fixes/remedy.h"
#include "common/tune/tune.h"

typedef struct ss_sharding {
    uint32_t size; /* the ranks that share one copy of the weights */
    bool keeps;    /* units stay gathered from forward to backward */
    bool is_ddp;
    bool is_given; /* spelled as the job spells it */
} ss_sharding;

/* One value of each setting that is searched. */
typedef struct ss_setting {
    ss_sharding sharding;
    size_t wrapping; /* an index into the tuner's */
    ss_recompute checkpointing;
    bool no_sync;
    bool starts_prefetching; /* FSDP1: in backward, where the job does not */
    ss_batching batching;
} ss_setting;

typedef struct ss_tuner {
    ss_arena *arena;
    const ss_result *given;
    SS_VEC(ss_sharding) shardings; /* the leanest first */
    SS_VEC(ss_remedies) wrappings; /* the job's own first */
    size_t block_wrapping;
    bool lacks_selective, keeps_no_sync; /* limits of the libraries that run the job */
    SS_VEC(ss_setting) lean;             /* those with which the limits are sought */
    const char *stage;
    unsigned percent;
    uint64_t trials;
} ss_tuner;

/* space.c */

void ss_list_settings(ss_tuner *tuner);
ss_setting ss_given_setting(const ss_job *job);
/* Fully sharded and checkpointed, at the job's own batching. */
ss_setting ss_lean_setting(const ss_job *job, size_t wrapping);
ss_advice ss_advice_for(ss_arena *arena, const ss_result *result);
/* Offer what takes the job to `setting`, and nothing that is so already. */
void ss_offer_setting(ss_advice *advice, const ss_tuner *tuner, const ss_setting *setting);

/* tune.c */

typedef enum ss_fit { SS_PASSES, SS_SHORT_OF_MEMORY, SS_FAILS_OTHERWISE } ss_fit;
typedef struct ss_attempt {
    ss_fit fit;
    bool releases_cache; /* the allocator had to, which costs time */
    ss_candidate candidate;
} ss_attempt;

/* Simulate the job with these changes, which may alter its global batch only if `resizes`. */
ss_attempt ss_attempt_changes(ss_tuner *tuner, const ss_remedies *changes, bool resizes);

/* fastest.c and limits.c */

ss_candidates ss_find_fastest(ss_tuner *tuner);
void ss_find_largest_batches(ss_tuner *tuner, ss_tuning *tuning);
ss_candidate *ss_find_fewest_gpus(ss_tuner *tuner, const ss_candidates *fastest);

#endif
