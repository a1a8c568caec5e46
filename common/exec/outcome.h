/* What happened when a plan ran, as facts. findings/ puts them into words. */
#ifndef SS_EXEC_OUTCOME_H
#define SS_EXEC_OUTCOME_H

#include "common/plan/plan.h"

/* Members of a communicator that are at one operation of one program. */
typedef struct ss_caller {
    ss_ranks ranks;
    const ss_program *program;
    const ss_op *op; /* NULL if they have ended and wait for nothing */
    double arrival;  /* seconds; when their stream gets there */
} ss_caller;
typedef SS_VEC(ss_caller) ss_callers;

/* The worse ones come first. */
typedef enum ss_match_status {
    SS_MATCH_OK,
    SS_MATCH_MISMATCH, /* in type, dtype, size, root, reduction or splits */
    SS_MATCH_UNEVEN,   /* legal, but not to an old DETAIL checker */
    SS_MATCH_CROSSED,
    SS_MATCH_HANG,
    SS_MATCH_TIMEOUT,
} ss_match_status;

/* An edge of the wait-for graph: `rank` is in `call`, which `awaited` has not reached. */
typedef struct ss_wait_edge {
    uint32_t rank, awaited;
    const ss_op *call;
    uint64_t seq;
} ss_wait_edge;

/* Each wait's `awaited` is held up by the next wait's call. The last one's is held up by an earlier
 * wait, which closes a cycle, or comes to its end without making the call. */
typedef struct ss_wait_chain {
    SS_VEC(ss_wait_edge) waits;
    int32_t cycle_start; /* that earlier wait, or SS_NONE */
} ss_wait_chain;

/* One call on one instance of a communicator that went wrong. A send or receive has two members. */
typedef struct ss_collective_failure {
    ss_match_status status;
    uint32_t comm;
    uint64_t seq;     /* from 1; sends and receives are counted apart from collectives */
    uint32_t section; /* the earliest that a caller is in */
    ss_callers callers;
    ss_callers absent;   /* waiting in another call, or ended */
    ss_wait_chain chain; /* of a hang; this call is first in a cycle, or last before a dead end */
    double end;          /* seconds, for a timeout; infinite over a link that carries nothing */
} ss_collective_failure;

typedef struct ss_failed_alloc {
    const ss_op *op;
    uint64_t bytes; /* as PyTorch prints it */
} ss_failed_alloc;

/* A GPU's memory at one moment. */
typedef struct ss_gpu_memory {
    uint64_t allocated, reserved;
    uint64_t by_use[SS_USE_COUNT];
} ss_gpu_memory;

/* The allocations that fail in the first section in which any does, on the lowest such rank. */
typedef struct ss_oom {
    ss_ranks ranks; /* all that run out in that section */
    uint32_t rank;
    SS_VEC(ss_failed_alloc) failed;
    ss_gpu_memory memory; /* at the first */
    bool fatal;           /* the last one raised */
} ss_oom;

typedef struct ss_section_memory {
    ss_gpu_memory peak; /* the worst GPU's, when its allocated bytes are highest */
    ss_phase peak_phase;
    uint32_t peak_rank;
    uint64_t peak_reserved;
    uint64_t host_peak; /* the worst node's */
    uint64_t host_by_use[SS_USE_COUNT];
    uint32_t host_node;
    bool reached;
} ss_section_memory;

typedef struct ss_step_time {
    double seconds;      /* the last step's, on the slowest rank; NAN if none ended */
    double busy_seconds; /* of those, with work on the default stream */
} ss_step_time;

typedef enum ss_verification { SS_UNVERIFIED, SS_VERIFIED, SS_PAYLOAD_WRONG } ss_verification;

typedef struct ss_payload_result {
    bool is_pattern; /* patterned bytes, not the parameters */
    uint64_t stride, bytes_moved, digest;
    ss_verification verification;
    const char *problem;          /* what is wrong, if anything */
    bool has_unchecked_gradients; /* ranks differed in the modules or micro-batches they ran */
} ss_payload_result;

typedef struct ss_outcome {
    ss_collective_failure stall;    /* the call that ended the job */
    ss_collective_failure crossing; /* the first that went through with the wrong data */
    ss_callers raised;              /* the ranks whose programs raised first */
    ss_oom oom;
    int32_t host_oom_at; /* the first section in which a node passes host_memory, or SS_NONE */
    uint64_t calls;      /* that were let through, each counted once for all ranks that are alike */
    bool overlaps_calls; /* one ended only because a host went on past another, or in a group */
    uint64_t profiled_kernels; /* that one rank of each class under the profiler ran */
    uint64_t walked_ops;       /* the executor's own effort: skipped rounds of loops cost none */

    ss_section_memory *sections;
    uint64_t peak_allocated, peak_reserved, host_peak;
    uint32_t peak_rank; /* the lowest that reaches the predicted peak_allocated */
    uint64_t retries;   /* the most times that one GPU's cache had to be released */
    ss_step_time step;

    /* Only from a run. */
    ss_payload_result *payload;
    struct ss_measured *measured;
    ss_strings stuck; /* what each rank that timed out on its GPU was waiting in */
} ss_outcome;

#endif
