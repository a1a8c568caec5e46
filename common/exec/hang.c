/* A call needs all its members, so it is stuck for good if any path from it comes to a cycle or to
 * a rank that has ended. One depth-first search over the classes' calls finds such a path. Each
 * edge is taken by a real rank, so the path can be shown as it is. */
#include "common/exec/hang.h"

#include "common/exec/failure.h"

typedef struct visit {
    ss_waiter waiter;
    uint32_t next_index;
    uint32_t awaited; /* the member that is being followed */
} visit;

typedef enum mark { UNSEEN, ON_PATH, CLEARED } mark;

typedef struct search {
    const ss_executor *x;
    ss_arena *scratch;
    SS_VEC(uint8_t) * marks; /* by class, and then by the stream of a started group */
    SS_VEC(visit) path;
    /* Only ss_outlasts() counts a rank that comes late as one that never comes. */
    bool has_deadline;
    double deadline;
} search;

static search begin_search(const ss_executor *x)
{
    search s = {.x = x, .scratch = ss_arena_create()};
    s.marks = ss_arena_alloc(s.scratch, x->classes.count, sizeof *s.marks);
    return s;
}

static uint8_t *mark_of(search *s, ss_waiter waiter)
{
    uint32_t index = s->x->plan->class_of[waiter.rank];
    SS_EXTEND(s->scratch, s->marks[index], waiter.call->op->stream + 1U);
    return &s->marks[index].at[waiter.call->op->stream];
}

static void enter(search *s, ss_waiter waiter)
{
    *mark_of(s, waiter) = ON_PATH;
    SS_PUSH(s->scratch, s->path, (visit){.waiter = waiter});
}

/* Go on to the next call of the group that has yet to end, or else back. */
static void leave_call(search *s, visit *top)
{
    const ss_queued *call = ss_next_in_group(top->waiter.call);
    while (call && call->has_ended)
        call = ss_next_in_group(call);
    if (call) {
        *top = (visit){.waiter = {top->waiter.rank, call}};
        return;
    }
    *mark_of(s, top->waiter) = CLEARED;
    s->path.count--;
}

static bool is_dead_end(const search *s, const ss_class_state *c, const ss_queued *holdup)
{
    if (!s->has_deadline)
        return !holdup && c->ended;
    if (holdup)
        return holdup->has_failed || holdup->first->entered > s->deadline;
    return c->ended || c->halted || ss_host_time(c->clock) >= s->deadline;
}

/* True if the path now ends in a dead end or runs into itself; *closing_out is then NULL or the
 * call that it ran into. */
static bool follow(search *s, ss_waiter start, const ss_queued **closing_out)
{
    if (*mark_of(s, start) == UNSEEN)
        enter(s, start);
    while (s->path.count) {
        visit *top = &s->path.at[s->path.count - 1];
        ss_members members = ss_members_of(s->x, top->waiter);
        uint32_t index = top->next_index++;
        if (index == members.count || top->waiter.call->has_failed) {
            leave_call(s, top);
            continue;
        }
        if (ss_started_side(s->x, top->waiter, index))
            continue;
        top->awaited = ss_member_at(&members, index);
        ss_waiter next = {top->awaited, ss_holdup(s->x, top->waiter, index)};
        *closing_out = next.call;
        if (is_dead_end(s, ss_class_of(s->x, next.rank), next.call) ||
            (next.call && *mark_of(s, next) == ON_PATH))
            return true;
        if (next.call && *mark_of(s, next) == UNSEEN)
            enter(s, next);
    }
    return false;
}

bool ss_outlasts(const ss_executor *x, ss_waiter waiter, double seconds)
{
    search s = begin_search(x);
    s.has_deadline = true;
    s.deadline = seconds;
    const ss_queued *closing = NULL;
    bool outlasts = is_dead_end(&s, NULL, waiter.call) || follow(&s, waiter, &closing);
    ss_arena_free(s.scratch);
    return outlasts;
}

static uint32_t count_absent(const ss_executor *x, ss_waiter waiter)
{
    uint32_t count = ss_members_of(x, waiter).count;
    uint32_t absent = 0;
    for (uint32_t index = 0; index < count; index++)
        absent += !ss_started_side(x, waiter, index);
    return absent;
}

/* The call of a cycle that is nearest to the culprit: the one with the fewest members absent, and
 * of those the one that the absent rank has gone furthest past. */
static size_t leading_visit(const search *s, size_t cycle_start)
{
    size_t best = cycle_start;
    int64_t least = INT64_MAX;
    for (size_t i = cycle_start; i < s->path.count; i++) {
        ss_waiter own = s->path.at[i].waiter;
        ss_waiter next = s->path.at[i + 1 < s->path.count ? i + 1 : cycle_start].waiter;
        int64_t lead = (int64_t)next.call->op->section - own.call->op->section;
        int64_t distance = ((int64_t)count_absent(s->x, own) << 34) - lead;
        if (distance < least) {
            best = i;
            least = distance;
        }
    }
    return best;
}

static void add_wait(const search *s, ss_wait_chain *chain, const visit *v)
{
    SS_PUSH(s->x->arena, chain->waits,
            (ss_wait_edge){v->waiter.rank, v->awaited, ss_lasting_op(s->x, v->waiter.call->op),
                           v->waiter.call->seq});
}

static ss_collective_failure describe_dead_end(const search *s)
{
    const visit *last = &s->path.at[s->path.count - 1];
    ss_collective_failure hang = ss_describe_failure(s->x, last->waiter, SS_MATCH_HANG);
    SS_EACH (v, s->path)
        add_wait(s, &hang.chain, v);
    return hang;
}

/* A member that the waiter awaits and that is held up as `like` is: `like` itself if it can be. */
static uint32_t awaited_like(const ss_executor *x, ss_waiter waiter, ss_waiter like)
{
    ss_members members = ss_members_of(x, waiter);
    uint32_t found = UINT32_MAX;
    for (uint32_t index = 0; index < members.count; index++) {
        uint32_t rank = ss_member_at(&members, index);
        if ((found != UINT32_MAX && rank != like.rank) || ss_started_side(x, waiter, index))
            continue;
        const ss_queued *holdup = ss_holdup(x, waiter, index);
        if (holdup && holdup->first == like.call->first)
            found = rank;
    }
    SS_INVARIANT(found != UINT32_MAX); /* a class's ranks have like peers */
    return found;
}

/* The path has come back to the class that it had at `start`, but perhaps at another rank. Go round
 * again until a rank recurs, and return where that cycle starts. */
static size_t close_on_a_rank(search *s, size_t start)
{
    size_t length = s->path.count - start;
    uint32_t rank = s->path.at[s->path.count - 1].awaited;
    size_t *seen_before = SS_NEW(s->scratch, size_t, s->x->plan->machine.world_size);
    seen_before[s->path.at[start].waiter.rank] = start + 1;
    while (!seen_before[rank]) {
        seen_before[rank] = s->path.count + 1;
        for (size_t i = 0; i < length; i++) {
            ss_waiter own = {rank, s->path.at[start + i].waiter.call};
            rank = awaited_like(s->x, own, s->path.at[start + (i + 1) % length].waiter);
            SS_PUSH(s->scratch, s->path, (visit){.waiter = own, .awaited = rank});
        }
    }
    return seen_before[rank] - 1;
}

static ss_collective_failure describe_cycle(search *s, const ss_queued *closing)
{
    size_t start = 0;
    while (s->path.at[start].waiter.call->first != closing->first)
        start++;
    start = close_on_a_rank(s, start);
    size_t lead = leading_visit(s, start);
    size_t length = s->path.count - start;
    ss_collective_failure hang = ss_describe_failure(s->x, s->path.at[lead].waiter, SS_MATCH_HANG);
    for (size_t i = 0; i < length; i++)
        add_wait(s, &hang.chain, &s->path.at[start + (lead - start + i) % length]);
    hang.chain.cycle_start = 0;
    return hang;
}

static bool follow_class(search *s, const ss_class_state *c, const ss_queued **closing_out)
{
    SS_EACH (stream, c->queue->blocked) {
        const ss_queued *head = c->queue->streams.at[*stream].head;
        if (head->has_started &&
            follow(s, (ss_waiter){c->plan_class->rank, ss_first_unended(head)}, closing_out))
            return true;
    }
    return false;
}

bool ss_find_hang(const ss_executor *x, ss_collective_failure *hang_out)
{
    search s = begin_search(x);
    const ss_queued *closing = NULL;
    bool hangs = false;
    for (size_t i = 0; i < x->classes.count && !hangs; i++)
        hangs = follow_class(&s, &x->classes.at[i], &closing);
    if (hangs && hang_out)
        *hang_out = closing ? describe_cycle(&s, closing) : describe_dead_end(&s);
    ss_arena_free(s.scratch);
    return hangs;
}
