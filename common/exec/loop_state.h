/* The executor's state at one moment, in a form that can be compared with another moment's. Each
 * part of the executor adds its own, always in the same order. */
#ifndef SS_EXEC_LOOP_STATE_H
#define SS_EXEC_LOOP_STATE_H

#include "common/base/arena.h"
#include "common/base/hash.h"

typedef struct ss_noted_count {
    uint64_t *at; /* NULL for a stamp */
    uint64_t value;
} ss_noted_count;

typedef struct ss_noted_time {
    double *at;
    double value;
} ss_noted_time;

typedef struct ss_loop_state {
    ss_arena *arena;
    uint64_t hash, hashed;
    SS_VEC(ss_noted_count) counts;
    SS_VEC(ss_noted_time) times;
} ss_loop_state;

/* What must be equal from round to round. */
static inline void ss_state_exact(ss_loop_state *state, uint64_t value)
{
    state->hash = ss_key_with(state->hash + ++state->hashed, value);
}

/* What must rise by the same amount in each round, and rises for the rounds that are skipped. */
/* NOLINTBEGIN(readability-non-const-parameter): they are written later */
static inline void ss_state_counter(ss_loop_state *state, uint64_t *counter)
{
    SS_PUSH(state->arena, state->counts, (ss_noted_count){counter, *counter});
}

static inline void ss_state_time(ss_loop_state *state, double *seconds)
{
    SS_PUSH(state->arena, state->times, (ss_noted_time){seconds, *seconds});
}
/* NOLINTEND(readability-non-const-parameter) */

/* A count that is only ever compared with its like, so that all of them can stay as they are. */
static inline void ss_state_stamp(ss_loop_state *state, uint64_t stamp)
{
    SS_PUSH(state->arena, state->counts, (ss_noted_count){NULL, stamp});
}

#endif
