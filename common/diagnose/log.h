/* What the logs of one job say. They are read as a stream; what is kept follows the number of
 * ranks, not their length, and a line that is repeated adds nothing. */
#ifndef SS_DIAGNOSE_LOG_H
#define SS_DIAGNOSE_LOG_H

#include "common/diagnose/log_patterns.h"
#include "common/diagnose/stall.h"

enum { SS_QUOTE_SIZE = 200, SS_NAME_SIZE = 96 };

/* A collective that the watchdog gave up on, or that the DETAIL checker printed. */
typedef struct ss_logged_call {
    uint64_t seq;
    uint32_t member; /* the rank within its group */
    ss_seen_call call;
    const char *symptom;
} ss_logged_call;

/* The watchdog's counters for one group. Any may be SS_UNKNOWN. */
typedef struct ss_watchdog_counters {
    const char *group; /* NULL for the world */
    uint32_t member;
    uint64_t failed, enqueued, completed;
} ss_watchdog_counters;

typedef struct ss_log_rank {
    SS_VEC(ss_logged_call) timeouts;
    SS_VEC(ss_watchdog_counters) counters;
    ss_logged_call checked;        /* its `call.op` is NULL if there is none */
    char exception[SS_QUOTE_SIZE]; /* its last that is no consequence of another's failure */
    /* The script's innermost line in its last traceback, and the submodule called there. */
    char where[SS_NAME_SIZE], module[SS_NAME_SIZE];
} ss_log_rank;

/* All the lines of one pattern. The details are those of the first. */
typedef struct ss_failure {
    uint64_t order; /* from 1 as they first appear; 0 if this one never does */
    ss_ranks ranks;
    ss_ranks labels, devices; /* of lines that name no rank */
    ss_ranks awaited;
    const char *symptom, *where, *module;
    const char *subject; /* the operator, class or parameter that it names */
    uint64_t numel;      /* of the 1-D weight that it names, or 0 */
    bool has_device;
    uint32_t device;
    uint64_t bytes, capacity, allocated, cached, free; /* 0 if not printed */
    SS_VEC(ss_alloc_report) failed_allocs;
} ss_failure;

/* A process that its launcher saw fail. */
typedef struct ss_exit {
    uint32_t rank, local_rank;
    uint64_t pid;
    int32_t code; /* a signal is negative */
    bool is_first;
} ss_exit;

typedef struct ss_log {
    ss_arena *arena;
    SS_VEC(ss_log_rank *) ranks; /* by rank; NULL for one with nothing to keep */
    ss_log_rank unnamed;         /* lines without a rank */
    uint32_t world_size;         /* at least */
    ss_failure failures[SS_PATTERN_COUNT];
    uint64_t failure_count;
    SS_VEC(ss_exit) exits;
    ss_indices closed_pids; /* that the launcher stopped, since it last saw one fail */
    ss_ranks reordered;     /* warned that their forward order changed */
    const char *nccl_error, *network_warning; /* the first of each, or NULL */
    uint64_t nccl_error_rank;                 /* or SS_UNKNOWN */
    bool is_folded;                           /* Ray printed one line for many ranks */
    bool lost_peer;                           /* a rank raised because another was gone */
    bool was_cancelled;                       /* by the scheduler or a user */
    struct ss_log_stream *stream;
} ss_log;

/* A rank's record, made on first use. SS_UNKNOWN, or a rank that cannot be, gives `unnamed`. */
ss_log_rank *ss_log_rank_of(ss_log *log, uint64_t rank);

/* One for each group in which a collective failed. `world_size` is the best that is known. */
ss_stalls ss_log_stalls(const ss_log *log, uint32_t world_size);

#endif
