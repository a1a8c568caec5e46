/* What differs between releases of PyTorch and transformers: one table of rules, each of which
 * holds for a range. No other code compares versions. */
#ifndef SS_JOB_RELEASE_H
#define SS_JOB_RELEASE_H

#include <stdbool.h>
#include <stdint.h>

#define SS_VERSION(major, minor) ((major)*1000U + (minor))
#define SS_FIRST 0U
#define SS_LATEST UINT32_MAX

typedef struct ss_release {
    const char *text; /* "2.7.1" */
    uint32_t version; /* SS_VERSION(2, 7) */
} ss_release;

typedef struct ss_releases {
    ss_release torch, transformers;
} ss_releases;

/* Each row is SS_RULE(name, first release with it, first release without it). */
typedef enum ss_rule {
#define SS_RULE(name, from, until) name,
#include "common/job/torch_rules.def"
#include "common/job/transformers_rules.def"
#undef SS_RULE
    SS_RULE_COUNT
} ss_rule;

bool ss_rule_holds(const ss_releases *releases, ss_rule rule);

/* The oldest recorded torch release, newer than the job's, for which `rule` is `wanted`; or NULL. */
const char *ss_torch_release_where(const ss_releases *releases, ss_rule rule, bool wanted);

#endif
