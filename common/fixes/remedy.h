/* Remedies: changes that a kind of finding calls for. None is trusted; search.c simulates each.
 * Private to fixes/ and tune/. */
#ifndef SS_FIXES_REMEDY_H
#define SS_FIXES_REMEDY_H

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

/* ss_offer() starts a remedy, and the others add to the one started last. */
void ss_offer(ss_advice *advice, const char *idea, const char *format, ...) SS_PRINTF(3, 4);
void ss_set(ss_advice *advice, const char *key, const char *format, ...) SS_PRINTF(3, 4);
void ss_set_in_action(ss_advice *advice, size_t number, const char *option, const char *value);
void ss_mark_last_resort(ss_advice *advice);
/* Move to the oldest recorded release in which `rule` is `wanted`, if there is one. */
void ss_offer_release(ss_advice *advice, ss_rule rule, bool wanted, const char *reason);

#endif
