/* Proving fixes. A remedy that is enough by itself is a fix. If none is, remedies are stacked, each
 * for what the last trial left, and those that turn out needless are taken out again. */
#include <string.h>

#include "common/findings/trial.h"
#include "common/fixes/remedy.h"

#define FIXES_SHOWN 3
#define MOST_RUNGS 40
/* The effort is counted, not timed, so that every machine finds the same fixes. */
#define MOST_TRIALS 150
#define MOST_OPERATIONS 40000000

typedef struct search {
    ss_arena *arena;
    const ss_result *base;
    ss_finding_kind target;
    uint64_t trials, operations;
} search;

/* What a trial leaves to mend. */
typedef struct problem {
    enum { SOLVED, UNSOLVED, DEAD_END } state;
    bool is_memory;
    const char *summary;
    ss_remedies remedies;
    const struct problem *before;
} problem;

static problem describe(ss_arena *arena, const ss_result *result, const ss_finding *finding)
{
    return (problem){.state = UNSOLVED,
                     .is_memory = finding->kind == SS_OUT_OF_MEMORY ||
                                  finding->kind == SS_HOST_OUT_OF_MEMORY,
                     .summary = ss_format(arena, "%d %s", finding->action, finding->summary),
                     .remedies = ss_list_remedies(arena, result, finding)};
}

static bool replaces(const char *key, const char *earlier)
{
    size_t length = strlen(key);
    return ss_starts_with(earlier, key) && (!earlier[length] || earlier[length] == '.');
}

/* Each key stands once, as it does in a JSON object. */
static ss_overrides combine(ss_arena *arena, const ss_remedies *ladder)
{
    ss_overrides set = {0};
    SS_EACH (rung, *ladder) {
        size_t kept = 0;
        SS_EACH (earlier, set) {
            bool stays = true;
            SS_EACH (override, rung->set)
                stays &= !replaces(override->key, earlier->key);
            if (stays)
                set.at[kept++] = *earlier;
        }
        set.count = kept;
        SS_EACH (override, rung->set)
            SS_PUSH(arena, set, *override);
    }
    return set;
}

static bool is_exhausted(const search *s)
{
    return s->trials >= MOST_TRIALS || s->operations >= MOST_OPERATIONS;
}

static problem assess(search *s, const ss_remedies *ladder)
{
    ss_arena *scratch = ss_arena_create();
    ss_overrides set = combine(scratch, ladder);
    const ss_result *trial = ss_try(scratch, s->base, &set);
    problem left = {.state = DEAD_END};
    s->trials++;
    if (trial) {
        const ss_finding *finding = ss_trial_objection(s->base, trial);
        finding = finding ? finding : ss_findings_find(&trial->findings, s->target);
        left = finding ? describe(s->arena, trial, finding) : (problem){.state = SOLVED};
        s->operations += trial->predicted->walked_ops;
    }
    ss_arena_free(scratch);
    return left;
}

static const ss_remedy *find_idea(const ss_remedies *remedies, const char *idea)
{
    SS_EACH (remedy, *remedies)
        if (ss_equal(remedy->idea, idea))
            return remedy;
    return NULL;
}

static ss_remedies without_idea(ss_arena *arena, const ss_remedies *ladder, const char *idea)
{
    ss_remedies rest = {0};
    SS_EACH (rung, *ladder)
        if (!ss_equal(rung->idea, idea))
            SS_PUSH(arena, rest, *rung);
    return rest;
}

static bool was_met_before(const problem *left)
{
    for (const problem *earlier = left->before; earlier; earlier = earlier->before)
        if (!earlier->is_memory && ss_equal(earlier->summary, left->summary))
            return true;
    return false;
}

/* Savings of memory add up, so one that falls short stays on the ladder; any other remedy must get
 * past its problem. On success `ladder` holds the whole fix. */
static bool climb(search *s, ss_remedies *ladder, const problem *at, unsigned depth)
{
    SS_EACH (remedy, at->remedies) {
        const ss_remedy *same = find_idea(ladder, remedy->idea);
        if (depth == MOST_RUNGS || is_exhausted(s))
            return false;
        if (same && ss_equal(same->title, remedy->title))
            continue;
        ss_remedies higher = without_idea(s->arena, ladder, remedy->idea);
        SS_PUSH(s->arena, higher, *remedy);
        problem left = assess(s, &higher);
        left.before = at;
        if (left.state == DEAD_END || (left.state == UNSOLVED && was_met_before(&left)))
            continue;
        if (left.state == SOLVED || climb(s, &higher, &left, depth + 1)) {
            *ladder = higher;
            return true;
        }
        if (at->is_memory && left.is_memory)
            return false;
    }
    return false;
}

/* A later rung that rewrites the whole program carries this one's changes along, so taking this
 * one out would only drop its title. */
static bool is_written_into_program(const ss_remedy *rung, const ss_remedy *end)
{
    bool changes_program = false;
    SS_EACH (override, rung->set)
        changes_program |= replaces("program", override->key);
    for (const ss_remedy *later = rung + 1; later < end && changes_program; later++)
        SS_EACH (override, later->set)
            if (ss_equal(override->key, "program"))
                return true;
    return false;
}

/* The later rungs cost the user more, so they get the first chance to go. One may be there only
 * to mend what an earlier one broke, hence the further passes. */
static void prune(search *s, ss_remedies *ladder)
{
    s->trials = s->operations = 0;
    for (size_t length = SIZE_MAX; ladder->count > 1 && ladder->count < length;) {
        const ss_remedy *rungs = ladder->at;
        length = ladder->count;
        for (size_t i = length - 1; i-- > 0 && !is_exhausted(s);) {
            if (is_written_into_program(&rungs[i], rungs + length))
                continue;
            ss_remedies shorter = without_idea(s->arena, ladder, rungs[i].idea);
            if (assess(s, &shorter).state == SOLVED)
                *ladder = shorter;
        }
    }
}

ss_fix ss_remedies_as_fix(ss_arena *arena, const ss_remedies *ladder)
{
    ss_strings titles = {0};
    SS_EACH (rung, *ladder)
        ss_strings_add_once(arena, &titles, rung->title);
    return (ss_fix){
        ss_capitalised(arena, ss_format(arena, "%s.", ss_join(arena, &titles, "; and "))),
        combine(arena, ladder)};
}

static ss_fixes find_fixes(search *s, const ss_finding *finding)
{
    problem start = describe(s->arena, s->base, finding);
    ss_remedies proved = {0};
    ss_fixes fixes = {0};
    SS_EACH (remedy, start.remedies) {
        ss_remedies alone = {remedy, 1, 1};
        if (fixes.count == FIXES_SHOWN || is_exhausted(s))
            break;
        if (remedy->is_last_resort || find_idea(&proved, remedy->idea) ||
            assess(s, &alone).state != SOLVED)
            continue;
        SS_PUSH(s->arena, proved, *remedy);
        SS_PUSH(s->arena, fixes, ss_remedies_as_fix(s->arena, &alone));
    }
    ss_remedies ladder = {0};
    s->trials = s->operations = 0;
    if (!fixes.count && climb(s, &ladder, &start, 0)) {
        prune(s, &ladder);
        SS_PUSH(s->arena, fixes, ss_remedies_as_fix(s->arena, &ladder));
    }
    return fixes;
}

void ss_prove_fixes(ss_arena *arena, ss_result *result)
{
    SS_EACH (finding, result->findings) {
        search s = {arena, result, finding->kind, 0, 0};
        const ss_finding *lead = &result->findings.at[0];
        if (finding->no_fix || finding->kind == SS_IGNORED_SETTING)
            continue;
        if (!result->job) {
            finding->no_fix = "Fixes are proved on a job's settings, and a plan has none.";
            continue;
        }
        /* A fix leaves no error, so the first error's fixes are the later ones' too. */
        finding->fixes =
            ss_is_error(finding) && finding != lead ? lead->fixes : find_fixes(&s, finding);
        if (!finding->fixes.count)
            finding->no_fix = "None of the remedies that shardsim knows mends this job.";
    }
}
