/* Comparing the ranks' records, number by number. No rank is taken for the truth. */
#include "common/base/size.h"
#include "common/diagnose/dump.h"

enum { LONGEST_HISTORY = 1024 };

typedef struct member {
    const ss_track *track;
    size_t next;
} member;

typedef struct walk {
    const ss_dumps *dumps;
    const ss_dump_group *group;
    SS_VEC(member) members; /* that have records */
    ss_ranks idle;          /* members shown to have made no call at all */
    ss_ranks silent;
    bool has_ended_any; /* so the states mean something */
} walk;

/* What the members did at one number. */
typedef struct tally {
    bool differs, lacks_member;
    size_t calls, open, completed;
} tally;

static const ss_dump_entry *record_at(const member *m, uint64_t seq)
{
    const ss_dump_entry *record =
        m->next < m->track->records.count ? &m->track->records.at[m->next] : NULL;
    return record && record->seq == seq ? record : NULL;
}

static bool has_stopped(const member *m)
{
    return m->next == m->track->records.count;
}

static void find_members(walk *w)
{
    ss_arena *arena = w->dumps->arena;
    ss_ranks rest = {0};
    ss_ranks active = {0};
    SS_EACH (rank, w->group->listed)
        ss_ranks_add(arena, &rest, (uint32_t)*rank, (uint32_t)*rank);
    if (w->group->is_world && !rest.count)
        ss_ranks_add(arena, &rest, 0, w->dumps->world_size - 1);
    SS_EACH (track, w->group->tracks) {
        if (track->records.count) {
            SS_PUSH(arena, w->members, (member){track});
            ss_ranks_add(arena, &active, track->rank, track->rank);
        }
    }
    rest = ss_ranks_without(arena, &rest, &active);
    ss_ranks whole = ss_ranks_without(arena, &w->dumps->ranks, &w->dumps->overflowed);
    w->idle = ss_ranks_common(arena, &rest, &whole);
    w->silent = ss_ranks_without(arena, &rest, &whole);
}

static uint64_t next_seq(const walk *w)
{
    uint64_t seq = SS_UNKNOWN;
    SS_EACH (m, w->members) {
        if (!has_stopped(m))
            seq = ss_min(seq, m->track->records.at[m->next].seq);
    }
    return seq;
}

static tally count_at(const walk *w, uint64_t seq)
{
    tally t = {.lacks_member = w->idle.count > 0};
    const ss_dump_entry *first = NULL;
    SS_EACH (m, w->members) {
        const ss_dump_entry *record = record_at(m, seq);
        t.lacks_member |= has_stopped(m);
        if (!record)
            continue;
        first = first ? first : record;
        t.differs |= !ss_calls_agree(&first->call, &record->call);
        t.calls++;
        t.open += record->state < SS_RECORD_RETIRED;
        t.completed += record->state == SS_RECORD_COMPLETED;
    }
    return t;
}

static void copy_history(ss_arena *arena, const walk *w, ss_stall *stall)
{
    const member *longest = w->members.at;
    SS_EACH (m, w->members) {
        if (record_at(m, stall->seq) &&
            (!record_at(longest, stall->seq) || m->next > longest->next))
            longest = m;
    }
    for (size_t i = longest->next - ss_min(longest->next, LONGEST_HISTORY); i < longest->next; i++)
        SS_PUSH(arena, stall->history, longest->track->records.at[i].call);
}

static ss_stall stall_at(const walk *w, uint64_t seq)
{
    ss_arena *arena = w->dumps->arena;
    ss_stall stall = {.group = w->group->is_world ? NULL : w->group->name,
                      .seq = seq,
                      .silent = w->silent,
                      .on_gloo = w->dumps->on_gloo};
    ss_ranks_merge(arena, &stall.absent, &w->idle);
    SS_EACH (m, w->members) {
        const ss_dump_entry *record = record_at(m, seq);
        uint32_t rank = m->track->rank;
        ss_ranks *place = has_stopped(m) ? &stall.absent : &stall.past;
        if (record) {
            ss_stall_add_call(arena, &stall, rank, &record->call, record->where);
            if (record->state != SS_RECORD_COMPLETED)
                place = &stall.waiting;
            if (record->state == SS_RECORD_STARTED)
                ss_ranks_add(arena, &stall.started, rank, rank);
        }
        ss_ranks_add(arena, place, rank, rank);
    }
    copy_history(arena, w, &stall);
    return stall;
}

/* Calls that differ are the cause wherever they stand. Otherwise it is the first that did not end.
 * A call that its makers completed was made by all, whatever a dump taken earlier shows. */
static bool find_stall(walk *w, ss_stall *stall_out)
{
    bool is_found = false;
    bool is_settled = false;
    for (uint64_t seq; (seq = next_seq(w)) != SS_UNKNOWN;) {
        tally t = count_at(w, seq);
        bool is_lacking = t.lacks_member && t.completed < t.calls;
        if (t.differs || (!is_settled && (is_lacking || (t.open && !is_found)))) {
            *stall_out = stall_at(w, seq);
            is_found = true;
            is_settled = is_lacking || (w->has_ended_any && t.open == t.calls);
        }
        if (t.differs)
            return true;
        w->has_ended_any |= t.open < t.calls;
        SS_EACH (m, w->members)
            m->next += record_at(m, seq) != NULL;
    }
    return is_found;
}

/* Sends and receives have numbers of their own, so only one that nobody answers is reported. */
static bool find_lone_transfer(const ss_dumps *dumps, const ss_dump_group *group, ss_stall *stall)
{
    ss_arena *arena = dumps->arena;
    ss_ranks peers = {0};
    *stall = (ss_stall){.group = group->is_world ? NULL : group->name, .seq = SS_UNKNOWN};
    SS_EACH (track, group->tracks) {
        if (!track->transfer.call.op)
            continue;
        ss_stall_add_call(arena, stall, track->rank, &track->transfer.call, track->transfer.where);
        ss_ranks_add(arena, &stall->waiting, track->rank, track->rank);
        uint64_t peer = group->is_world ? track->peer : SS_UNKNOWN;
        if (track->peer < group->listed.count)
            peer = (uint64_t)group->listed.at[track->peer];
        if (peer < SS_MAX_SEEN_RANKS)
            ss_ranks_add(arena, &peers, (uint32_t)peer, (uint32_t)peer);
    }
    peers = ss_ranks_without(arena, &peers, &stall->waiting);
    stall->absent = ss_ranks_common(arena, &peers, &dumps->ranks);
    stall->silent = ss_ranks_without(arena, &peers, &dumps->ranks);
    return stall->waiting.count > 0;
}

ss_stalls ss_dump_stalls(const ss_dumps *dumps)
{
    ss_stalls stalls = {0};
    SS_EACH (group, dumps->groups) {
        walk w = {.dumps = dumps, .group = *group};
        ss_stall stall;
        if (!(*group)->tracks.count)
            continue;
        find_members(&w);
        if (find_stall(&w, &stall) || find_lone_transfer(dumps, *group, &stall))
            SS_PUSH(dumps->arena, stalls, stall);
    }
    return stalls;
}
