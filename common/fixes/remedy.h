/* Remedies: changes that a kind of finding calls for. None is trusted; search.c simulates each.
 * Private to fixes/ and tune/. */
#ifndef SS_FIXES_REMEDY_H
#define SS_FIXES_REMEDY_H

#include "common/findings/divergence.h"
#include "common/findings/oom_reason.h"
#include "common/findings/result.h"
#include "common/findings/words.h"

typedef struct ss_remedy {
    /* Remedies of one idea are alternatives, the mildest first, and each takes the other's place.
     */
    const char *idea;
    const char *title; /* an imperative clause, in lower case */
    ss_overrides set;
    bool is_last_resort; /* it costs hardware or much time */
} ss_remedy;
typedef SS_VEC(ss_remedy) ss_remedies;

/* The remedies for one finding, best first. They live in `arena`, and outlive the result. */
typedef struct ss_advice {
    ss_arena *arena;
    const ss_result *result;
    const ss_job *job;
    const ss_model *model;
    const ss_finding *finding;
    ss_remedies remedies;
} ss_advice;

ss_remedies ss_list_remedies(ss_arena *arena, const ss_result *result, const ss_finding *finding);

/* search.c: all of these at once, under one title. */
ss_fix ss_remedies_as_fix(ss_arena *arena, const ss_remedies *ladder);

/* remedy.c: ss_offer() starts a remedy, and the others add to the one started last. */
void ss_offer(ss_advice *advice, const char *idea, const char *format, ...) SS_PRINTF(3, 4);
void ss_set(ss_advice *advice, const char *key, const char *format, ...) SS_PRINTF(3, 4);
void ss_set_in_action(ss_advice *advice, size_t number, const char *option, const char *value);
void ss_mark_last_resort(ss_advice *advice);
/* Move to the oldest recorded release in which `rule` is `wanted`, if there is one. */
void ss_offer_release(ss_advice *advice, ss_rule rule, bool wanted, const char *reason);

/* schedule.c: ranks that part ways. */
void ss_advise_on_collective(ss_advice *advice);
void ss_advise_on_replicas(ss_advice *advice);
void ss_offer_unused_search(ss_advice *advice);
void ss_offer_real_weights(ss_advice *advice);

/* script.c: the order of the script, and what it calls. */
void ss_offer_late_optimizer(ss_advice *advice);
void ss_offer_state_before_forwards(ss_advice *advice);
void ss_advise_on_call(ss_advice *advice, size_t number);

/* settings.c: what the libraries raise. */
void ss_advise_on_exception(ss_advice *advice);

/* splitting.c: tensor parallelism. */
void ss_advise_on_splits(ss_advice *advice, const ss_fault *fault);

/* wrapping.c */
const char *ss_name_pattern(ss_arena *arena, const char *name); /* "layers.3.mlp": "layers.*.mlp" */
void ss_set_block_wrapping(ss_advice *advice);
void ss_offer_block_wrapping(ss_advice *advice, const char *remark);
void ss_offer_present_classes(ss_advice *advice);
void ss_offer_own_units(ss_advice *advice, const ss_strings *patterns, const char *what);
void ss_advise_on_ties(ss_advice *advice);

/* memory.c and host.c */
void ss_offer_table_units(ss_advice *advice);
void ss_offer_fsdp(ss_advice *advice, const char *remark); /* in place of DDP */
void ss_advise_on_gpu_memory(ss_advice *advice);
void ss_advise_on_host_memory(ss_advice *advice);

/* checkpoints.c: false if the action is no save or load, or is as lean as can be. */
bool ss_advise_on_checkpoint(ss_advice *advice, bool on_host);

/* batch.c: other ways to make up the global batch. */
typedef struct ss_batching {
    uint64_t batch, accumulate;
} ss_batching;
/* For this many data-parallel ranks, with at most `most` samples at once. False if there is none.
 */
bool ss_find_batching(const ss_job *job, uint64_t ranks, uint64_t most, ss_batching *batching_out);
const char *ss_describe_batching(ss_arena *arena, ss_batching batching);
void ss_set_batching(ss_advice *advice, ss_batching batching);

#endif
