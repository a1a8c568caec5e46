#include "common/exec/steady.h"

#include <float.h>
#include <math.h>

#include "common/base/size.h"

#define MOST_RATES 64

/* The most by which rounding can set two like periods apart. */
static double tolerance(const ss_periods *periods)
{
    double latest = 0;
    SS_EACH (time, periods->states[2]->times)
        latest = fmax(latest, time->value);
    return latest * DBL_EPSILON * (double)(periods->ops + 16);
}

/* A step's time is NAN until one has ended. */
static double rise(double before, double after)
{
    return before == after || (isnan(before) && isnan(after)) ? 0 : after - before;
}

static bool rises_evenly(const ss_periods *periods, double slack)
{
    const ss_loop_state *a = periods->states[0];
    const ss_loop_state *b = periods->states[1];
    const ss_loop_state *c = periods->states[2];
    for (size_t i = 0; i < c->counts.count; i++)
        if (b->counts.at[i].value - a->counts.at[i].value !=
            c->counts.at[i].value - b->counts.at[i].value)
            return false;
    for (size_t i = 0; i < c->times.count; i++) {
        double first = rise(a->times.at[i].value, b->times.at[i].value);
        double second = rise(b->times.at[i].value, c->times.at[i].value);
        if (!(fabs(second - first) <= slack))
            return false;
    }
    return true;
}

/* One period is kept in hand, so that what is walked next is on the same side as what is skipped.
 */
static uint64_t periods_until_turn(double first, double second, double slack)
{
    double change = rise(first, second);
    if (fabs(change) <= slack)
        return UINT64_MAX;
    if (first * change > 0 || fabs(first) <= slack)
        return UINT64_MAX;
    double periods = -second / change - 2;
    if (!(periods > 0))
        return 0;
    return periods < 0x1p62 ? (uint64_t)periods : UINT64_MAX;
}

uint64_t ss_steady_periods(const ss_periods *periods)
{
    const ss_loop_state *last = periods->states[2];
    for (int i = 0; i < 2; i++) {
        const ss_loop_state *state = periods->states[i];
        if (state->hash != last->hash || state->counts.count != last->counts.count ||
            state->times.count != last->times.count)
            return 0;
    }
    double slack = tolerance(periods);
    uint64_t count = rises_evenly(periods, slack) ? UINT64_MAX : 0;
    for (size_t i = 0; i < periods->margin_count && count; i++)
        count = ss_min(count,
                       periods_until_turn(periods->margins[0][i], periods->margins[1][i], slack));
    return count;
}

typedef struct rates {
    double at[MOST_RATES];
    size_t count;
    double slack;
} rates;

/* Times that rise alike must rise by the very same, or a million periods would pull them apart. */
static double common_rate(rates *known, double rate)
{
    for (size_t i = 0; i < known->count; i++)
        if (fabs(known->at[i] - rate) <= known->slack)
            return known->at[i];
    if (known->count < MOST_RATES)
        known->at[known->count++] = rate;
    return rate;
}

void ss_skip_periods(const ss_periods *periods, uint64_t count)
{
    const ss_loop_state *before = periods->states[1];
    const ss_loop_state *last = periods->states[2];
    for (size_t i = 0; i < last->counts.count; i++) {
        ss_noted_count noted = last->counts.at[i];
        if (noted.at)
            *noted.at += count * (noted.value - before->counts.at[i].value);
    }
    rates known = {.count = 1, .slack = tolerance(periods)};
    for (size_t i = 0; i < last->times.count; i++) {
        ss_noted_time noted = last->times.at[i];
        *noted.at +=
            (double)count * common_rate(&known, rise(before->times.at[i].value, noted.value));
    }
}
