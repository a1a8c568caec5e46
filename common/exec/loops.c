/* Looking for a period, by Brent's method: each round's state is compared with an anchor, which is
 * moved on after a number of looks that doubles. A match gives a period. One more of those gives
 * the third state that steady.h needs. One class at a time watches each depth of loops. */
#include "common/exec/loops.h"

#include "common/base/size.h"
#include "common/exec/memory.h"
#include "common/exec/queue.h"
#include "common/exec/recording.h"
#include "common/exec/steady.h"

#define FEWEST_ROUNDS 4 /* with fewer left, nothing could be skipped */
#define DRAWN_OPS (8 * (uint64_t)SS_RECORDED_ACTIVITIES)

typedef struct look {
    ss_loop_state state;
    SS_VEC(uint64_t) rounds_left; /* by class, and then by depth */
    uint64_t round, walked_ops;
    size_t margins; /* how many there were */
} look;

typedef struct watch {
    const ss_class_state *owner; /* or NULL */
    size_t loop_start;
    uint64_t rounds_left; /* of the owner's loop, when it last came here */
    uint64_t round;
    uint64_t rounds_of_others, tolerated; /* an owner that stands still hands the watch over */
    look looks[3];
    uint32_t held; /* of the looks: the anchor, and then its match */
    uint64_t misses, patience, shortest_period;
    uint64_t next_look_ops;
} watch;

struct ss_loop_skipper {
    watch watches[SS_LOOP_DEPTH];
};

struct ss_loop_skipper *ss_loop_skipper_create(ss_arena *arena)
{
    return SS_NEW(arena, struct ss_loop_skipper, 1);
}

static void describe_stamps(const ss_vector_clock *vector, ss_loop_state *state)
{
    ss_state_exact(state, vector->count);
    SS_EACH (stamp, *vector)
        ss_state_stamp(state, *stamp);
}

static void describe_order(const ss_order *order, ss_loop_state *state)
{
    const ss_vector_clocks *tables[] = {&order->streams, &order->comms, &order->events};
    describe_stamps(&order->queued, state);
    describe_stamps(&order->host, state);
    for (size_t i = 0; i < SS_COUNT(tables); i++)
        SS_EACH (vector, *tables[i])
            describe_stamps(vector, state);
}

static void describe_class(ss_class_state *c, ss_loop_state *state)
{
    ss_state_exact(state, c->cursor.next);
    ss_state_exact(state, 8U * c->wait + 4U * c->ended + 2U * c->halted + !c->paused_group);
    ss_state_counter(state, &c->steps_taken);
    describe_order(&c->order, state);
    ss_queue_describe(c->queue, state);
    ss_clock_describe(c->clock, state);
    ss_memory_describe(c->played.at[0], state);
}

static void take_look(ss_executor *x, watch *w, look *into)
{
    ss_loop_state *state = &into->state;
    state->arena = x->scratch;
    state->hash = state->hashed = 0;
    state->counts.count = state->times.count = into->rounds_left.count = 0;
    SS_EACH (c, x->classes) {
        describe_class(c, state);
        for (uint32_t depth = 0; depth < SS_LOOP_DEPTH; depth++)
            SS_PUSH(x->scratch, into->rounds_left,
                    depth < c->cursor.depth ? c->cursor.loops[depth].left : 0);
    }
    SS_EACH (c, x->runnable)
        ss_state_exact(state, (*c)->index);
    ss_state_exact(state, x->outcome->crossing.status);
    ss_state_counter(state, &x->outcome->calls);
    ss_state_counter(state, &x->outcome->profiled_kernels);
    ss_state_counter(state, &x->done_ops);
    into->round = w->round;
    into->walked_ops = x->outcome->walked_ops;
    into->margins = x->timing->margins.count;
    /* Looking must not cost much more than walking. */
    w->next_look_ops = into->walked_ops + (state->hashed + state->counts.count) / 16;
}

/* The margins are shared by the depths, and start afresh when no other watch holds a look. */
static bool others_hold_looks(const ss_executor *x, const watch *w)
{
    for (size_t depth = 0; depth < SS_LOOP_DEPTH; depth++)
        if (&x->skipper->watches[depth] != w && x->skipper->watches[depth].held)
            return true;
    return false;
}

static void drop_looks(ss_executor *x, watch *w)
{
    w->held = 0;
    if (!others_hold_looks(x, w)) {
        x->timing->keeps_margins = false;
        x->timing->margins.count = 0;
    }
}

static void anchor_at(ss_executor *x, watch *w, uint32_t index)
{
    look anchor = w->looks[index];
    w->looks[index] = w->looks[0];
    w->looks[0] = anchor;
    drop_looks(x, w);
    w->looks[0].margins = x->timing->margins.count;
    x->timing->keeps_margins = true;
    w->held = 1;
    w->misses = 0;
}

/* How many periods one class's loops have room for. Only one of them may be running down: any loop
 * inside that starts anew in each period. */
static uint64_t room_in_class(const watch *w, size_t first, uint64_t periods_kept)
{
    uint64_t room = UINT64_MAX;
    bool is_inside = false;
    for (size_t i = first; i < first + SS_LOOP_DEPTH; i++) {
        uint64_t left = w->looks[2].rounds_left.at[i];
        uint64_t used = w->looks[1].rounds_left.at[i] - left;
        if (used != w->looks[0].rounds_left.at[i] - w->looks[1].rounds_left.at[i] ||
            (used && is_inside))
            return 0;
        if (used)
            room = (left - 1) / used - ss_min((left - 1) / used, periods_kept);
        is_inside |= used != 0;
    }
    return room;
}

/* A recording shows the latest work, so enough is left to fill it. */
static uint64_t room_in_loops(const ss_executor *x, const watch *w, uint64_t period_ops)
{
    uint64_t kept = x->spans.watch ? SS_RECORDED_STEPS + 1 + DRAWN_OPS / period_ops : 0;
    uint64_t room = UINT64_MAX;
    for (size_t i = 0; i < x->classes.count; i++)
        room = ss_min(room, room_in_class(w, i * SS_LOOP_DEPTH, kept));
    return room;
}

static void run_down_loops(ss_executor *x, const watch *w, uint64_t periods)
{
    for (size_t i = 0; i < w->looks[2].rounds_left.count; i++)
        x->classes.at[i / SS_LOOP_DEPTH].cursor.loops[i % SS_LOOP_DEPTH].left -=
            periods * (w->looks[1].rounds_left.at[i] - w->looks[2].rounds_left.at[i]);
}

static bool try_skip(ss_executor *x, const watch *w)
{
    const look *looks = w->looks;
    const double *margins = x->timing->margins.at;
    size_t count = looks[1].margins - looks[0].margins;
    if (looks[2].margins - looks[1].margins != count || looks[2].margins == SS_MOST_MARGINS)
        return false;
    ss_periods periods = {.states = {&looks[0].state, &looks[1].state, &looks[2].state},
                          .margins = {count ? &margins[looks[0].margins] : NULL,
                                      count ? &margins[looks[1].margins] : NULL},
                          .margin_count = count,
                          .ops = looks[2].walked_ops - looks[1].walked_ops};
    uint64_t skipped = ss_steady_periods(&periods);
    if (skipped)
        skipped = ss_min(skipped, room_in_loops(x, w, periods.ops));
    if (!skipped)
        return false;
    ss_skip_periods(&periods, skipped);
    run_down_loops(x, w, skipped);
    return true;
}

/* The clock's period may be a multiple of the memory's, so each failure tries a longer one. */
static void confirm_period(ss_executor *x, watch *w)
{
    if (w->round - w->looks[1].round < w->looks[1].round - w->looks[0].round)
        return;
    take_look(x, w, &w->looks[2]);
    if (try_skip(x, w)) {
        drop_looks(x, w);
        w->shortest_period = 0;
        return;
    }
    w->shortest_period++;
    anchor_at(x, w, 2);
}

static void seek_period(ss_executor *x, watch *w)
{
    if (w->held && (w->round - w->looks[0].round < w->shortest_period ||
                    x->outcome->walked_ops < w->next_look_ops))
        return;
    take_look(x, w, &w->looks[1]);
    if (w->held && w->looks[1].state.hash == w->looks[0].state.hash) {
        w->held = 2;
    } else if (!w->held || ++w->misses > w->patience / 4) {
        w->patience += w->held + w->patience / 2;
        anchor_at(x, w, 1);
    }
}

static bool is_in_loop(const watch *w, uint32_t depth)
{
    const ss_cursor *cursor = &w->owner->cursor;
    return cursor->depth > depth && cursor->loops[depth].start == w->loop_start &&
           cursor->loops[depth].left <= w->rounds_left;
}

static void free_watches(ss_executor *x)
{
    for (uint32_t depth = 0; depth < SS_LOOP_DEPTH; depth++) {
        watch *w = &x->skipper->watches[depth];
        if (w->owner && (!is_in_loop(w, depth) || w->rounds_left < 2)) {
            w->owner = NULL;
            drop_looks(x, w);
        }
    }
}

void ss_loop_repeats(ss_class_state *c)
{
    ss_executor *x = c->executor;
    uint32_t depth = c->cursor.repeated - 1;
    watch *w = &x->skipper->watches[depth];
    free_watches(x);
    if (w->owner != c) {
        bool is_taken = w->owner && ++w->rounds_of_others <= w->tolerated * x->classes.count;
        if (is_taken || c->cursor.loops[depth].left < FEWEST_ROUNDS)
            return;
        drop_looks(x, w);
        w->tolerated = w->owner ? 2 * w->tolerated : FEWEST_ROUNDS;
        w->owner = c;
        w->loop_start = c->cursor.loops[depth].start;
        w->patience = w->shortest_period = 0;
    }
    w->rounds_of_others = 0;
    w->round++;
    if (w->held == 2)
        confirm_period(x, w);
    else
        seek_period(x, w);
    w->rounds_left = c->cursor.loops[depth].left;
}
