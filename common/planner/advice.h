/* Writing remedies: changes to a job that a finding calls for. None is trusted until simulated. */
#ifndef SS_PLANNER_ADVICE_H
#define SS_PLANNER_ADVICE_H

#include "common/job/override.h"
#include "common/model/model.h"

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
    const ss_job *job;
    const ss_model *model;
    ss_remedies remedies;
    /* For fixes/ alone. */
    const struct ss_result *result;
    const struct ss_finding *finding;
} ss_advice;

/* ss_offer() starts a remedy, and the others add to the one started last. */
void ss_offer(ss_advice *advice, const char *idea, const char *format, ...) SS_PRINTF(3, 4);
void ss_set(ss_advice *advice, const char *key, const char *format, ...) SS_PRINTF(3, 4);
void ss_set_in_action(ss_advice *advice, size_t number, const char *option, const char *value);
void ss_mark_last_resort(ss_advice *advice);
/* Move to the oldest recorded release in which `rule` is `wanted`, if there is one. */
void ss_offer_release(ss_advice *advice, ss_rule rule, bool wanted, const char *reason);

#endif
