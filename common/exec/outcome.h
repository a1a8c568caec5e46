/* What happened when a plan ran, as facts. explain/ turns them into findings. */
#ifndef SS_EXEC_OUTCOME_H
#define SS_EXEC_OUTCOME_H

#include "common/exec/allocator.h"
#include "common/exec/backend.h"

/* Members of a group that are at one operation of one program. */
typedef struct ss_caller {
    ss_ranks ranks;
    const ss_program *program;
    const ss_op *op; /* NULL if the program has ended */
    double arrival;  /* seconds; when its stream gets there */
} ss_caller;
typedef SS_VEC(ss_caller) ss_callers;

typedef enum ss_trouble {
    SS_TROUBLE_NONE,
    SS_TROUBLE_MISMATCH,
    SS_TROUBLE_UNEVEN, /* legal, but not to an old DETAIL checker */
    SS_TROUBLE_CROSSED,
    SS_TROUBLE_HANG,
    SS_TROUBLE_TIMEOUT,
} ss_trouble;

/* One collective of one group that went wrong. */
typedef struct ss_meeting {
    ss_trouble trouble;
    ss_group_kind group;
    uint64_t seq;
    uint32_t action; /* the earliest that a caller is in */
    ss_callers callers;
    ss_callers absent; /* waiting elsewhere, or ended */
    double end;        /* seconds, for a timeout; infinite over a link that carries nothing */
} ss_meeting;

typedef struct ss_refusal {
    const ss_op *op;
    uint64_t bytes; /* as PyTorch prints it */
} ss_refusal;

/* A GPU's memory at one moment. */
typedef struct ss_gpu_memory {
    uint64_t allocated, reserved;
    uint64_t by_use[SS_USE_COUNT];
} ss_gpu_memory;

/* The allocations refused in the first action in which any is, on the lowest such rank. */
typedef struct ss_shortage {
    ss_ranks ranks; /* all that run short in that action */
    uint32_t rank;
    SS_VEC(ss_refusal) refused;
    ss_gpu_memory memory; /* at the first */
    bool fatal;           /* the last one raised */
} ss_shortage;

typedef struct ss_action_memory {
    ss_gpu_memory peak; /* the worst GPU's, when its allocated bytes are highest */
    ss_phase peak_phase;
    uint64_t peak_reserved;
    uint64_t host_peak; /* the worst node's */
    uint64_t host_by_use[SS_USE_COUNT];
    uint32_t host_node;
    bool reached;
} ss_action_memory;

typedef struct ss_step_time {
    double seconds;      /* the last step's, on the slowest rank; NAN if none ended */
    double busy_seconds; /* of those, with work on the compute stream */
} ss_step_time;

typedef enum ss_verification { SS_UNVERIFIED, SS_VERIFIED, SS_PAYLOAD_WRONG } ss_verification;

typedef struct ss_payload_result {
    uint64_t stride, bytes_moved, digest;
    ss_verification verification;
    const char *problem;          /* what is wrong, if anything */
    bool has_unchecked_gradients; /* ranks differed in the modules or micro-batches they
                                     ran */
} ss_payload_result;

typedef struct ss_outcome {
    ss_meeting stall;    /* the collective that ended the job */
    ss_meeting crossing; /* the first that went through with the wrong data */
    ss_callers raised;   /* the ranks whose programs raised first */
    ss_shortage shortage;
    int32_t host_short_at; /* the first action in which a node passes host_memory, or SS_NONE */
    uint64_t collectives;  /* that were let through, over all groups */

    ss_action_memory *actions; /* from action 0 */
    uint64_t peak_allocated, peak_reserved, host_peak;
    uint32_t peak_rank; /* the lowest that reaches the predicted peak_allocated */
    uint64_t retries;   /* the most times that one GPU's cache had to be released */
    ss_step_time step;

    /* Only from a run with a payload. */
    ss_payload_result *payload;
    ss_measured *measured;
    ss_strings stuck; /* what each rank that timed out on its GPU was waiting in */
} ss_outcome;

#endif
