/* What torchrun, torch.multiprocessing, Slurm and Ray say of their processes. */
#include <signal.h>
#include <string.h>

#include "common/base/size.h"
#include "common/diagnose/keywords.h"

enum { MOST_EXITS = 4096, MOST_ON_A_NODE = 64, HIGHEST_CODE = 255, FIELD_REACH = 200 };

static bool take_code(const char **at, int32_t *code_out)
{
    bool is_signal = ss_take(at, "-");
    uint64_t code = 0;
    if (!ss_take(at, "#", &code) || code > HIGHEST_CODE || (**at != ')' && **at != '('))
        return false;
    *code_out = is_signal ? -(int32_t)code : (int32_t)code;
    return true;
}

/* torchrun's own line gives the local rank alone; its summary then gives the global one. */
static void note_exit(const ss_hit *hit, ss_exit seen, bool is_global)
{
    ss_log *log = hit->log;
    ss_log_rank_of(log, seen.rank);
    if (seen.code == -SIGKILL)
        ss_note_failure(hit, SS_PATTERN_KILLED, SS_UNKNOWN, hit->start);
    SS_EACH (known, log->exits) {
        if (known->pid == seen.pid && known->local_rank == seen.local_rank) {
            known->rank = is_global ? seen.rank : known->rank;
            known->is_first |= seen.is_first;
            return;
        }
    }
    if (log->exits.count < MOST_EXITS)
        SS_PUSH(log->arena, log->exits, seen);
}

static void read_failed(const ss_hit *hit)
{
    const char *at = hit->rest;
    ss_exit seen = {.is_first = true};
    uint64_t rank = 0;
    if (!take_code(&at, &seen.code))
        return;
    if (!ss_take(&at, ") local_rank: # (pid: #)", &rank, &seen.pid) || rank >= MOST_ON_A_NODE) {
        if (seen.code == -SIGKILL)
            ss_note_failure(hit, SS_PATTERN_KILLED, SS_UNKNOWN, hit->start);
        return;
    }
    seen.rank = seen.local_rank = (uint32_t)rank;
    note_exit(hit, seen, false);
    ss_log_rank_of(hit->log, hit->log->closed_pids.count);
    hit->log->closed_pids.count = 0;
}

static void read_summary_entry(const ss_hit *hit)
{
    const char *at = hit->rest;
    uint64_t rank = 0;
    uint64_t local_rank = 0;
    if (!ss_take(&at, "# (local_rank: #)", &rank, &local_rank) || rank >= SS_MAX_SEEN_RANKS ||
        local_rank > rank)
        return;
    ss_exit seen = {.rank = (uint32_t)rank, .local_rank = (uint32_t)local_rank};
    const char *near =
        hit->start - ss_min(2 * FIELD_REACH, (size_t)(hit->start - hit->window->text));
    seen.is_first = ss_find(near, hit->start, "first observed failure") != NULL;
    at = ss_find(at, at + strnlen(at, FIELD_REACH), "exitcode :");
    if (at && ss_take(&at, "exitcode :") && take_code(&at, &seen.code) &&
        ss_take(&at, "(pid: #)", &seen.pid))
        note_exit(hit, seen, true);
}

/* "process 3 terminated with signal SIGKILL" */
static void read_spawned(const ss_hit *hit)
{
    const char *at = hit->rest;
    uint64_t rank = 0;
    if (!ss_take(&at, "# terminated with", &rank) || rank >= MOST_ON_A_NODE)
        return;
    ss_exit seen = {.rank = (uint32_t)rank, .local_rank = (uint32_t)rank, .is_first = true};
    if (ss_take(&at, "signal SIGKILL"))
        seen.code = -SIGKILL;
    else if (ss_take(&at, "signal SIGSEGV"))
        seen.code = -SIGSEGV;
    else if (ss_take(&at, "the following error"))
        seen.code = 1;
    else
        return;
    note_exit(hit, seen, false);
}

static void read_closed(const ss_hit *hit)
{
    ss_log *log = hit->log;
    const char *at = hit->rest;
    uint64_t pid = 0;
    if (!ss_take(&at, "# closing signal", &pid) || pid > INT32_MAX)
        return;
    SS_EACH (known, log->closed_pids) {
        if (*known == (int32_t)pid)
            return;
    }
    if (log->closed_pids.count < MOST_ON_A_NODE)
        SS_PUSH(log->arena, log->closed_pids, (int32_t)pid);
}

static void read_cancelled(const ss_hit *hit)
{
    /* Slurm also cancels the rest of a step in which a task died. */
    if (!hit->log->failure_count || ss_find(hit->rest, ss_message_end(hit), "DUE TO TIME LIMIT"))
        hit->log->was_cancelled = true;
}

static void read_folded(const ss_hit *hit)
{
    hit->log->is_folded = true;
}

const ss_keyword ss_launcher_keywords[] = {
    {"failed (exitcode:", read_failed},
    {"rank :", read_summary_entry},
    {"process", read_spawned},
    {"Process", read_spawned},
    {"Sending process", read_closed},
    {"Signal 9 (SIGKILL) received", ss_read_pattern, SS_PATTERN_KILLED},
    {"died with <Signals.SIGKILL", ss_read_pattern, SS_PATTERN_KILLED},
    {"CANCELLED AT", read_cancelled},
    {"x across cluster]", read_folded},
    {0},
};
