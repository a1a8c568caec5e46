/* The GPU backend's state. A process plays one rank on one GPU. */
#ifndef SS_BACKEND_STATE_H
#define SS_BACKEND_STATE_H

#include <pthread.h>
#include <stdatomic.h>

#include "backend/calls.h"
#include "backend/site.h"
#include "common/payload/kernel.h"

#define SS_WORK_QUEUE_ENTRIES 512

/* watch.c */
typedef struct ss_watch {
    pthread_t thread, rescuer;
    bool has_thread, has_rescuer;
    pthread_mutex_t mutex;
    pthread_cond_t stopped;
    bool stopping;
    double patience;         /* seconds that a call may go without progress */
    _Atomic double deadline; /* 0 between calls */
    atomic_bool expired;     /* once set, `stall` is final */
    ss_error stall;
    /* While the backend opens, every process makes the same waits, and each poll is shared. */
    bool in_lockstep, peer_failed;
} ss_watch;

/* work_queue.c */
typedef struct ss_timed_work {
    const ss_op *op;
    uint64_t seq, bytes; /* a collective's */
    cudaEvent_t begin, end;
} ss_timed_work;

typedef struct ss_timed_call {
    ss_collective type;
    uint64_t bytes; /* 0: it carried no data */
    double seconds;
} ss_timed_call;

typedef struct ss_work_queue {
    ss_timed_work ring[SS_WORK_QUEUE_ENTRIES];
    uint64_t retired, ended, begun; /* counts of entries; at most one has begun and not ended */
    cudaEvent_t origin, step_begin, last_step_begin, last_step_end;
} ss_work_queue;

/* comms.c: this rank's instance of a communicator. */
typedef struct ss_gpu_comm {
    ncclComm_t handle; /* NULL unless the rank is a member and some call uses it */
    SS_VEC(ss_timed_call) calls;
} ss_gpu_comm;

/* storage.c */
typedef enum ss_pinned_state { SS_PINNED_USED, SS_PINNED_RETIRED, SS_PINNED_IDLE } ss_pinned_state;

typedef struct ss_allocation {
    void *data;
    uint64_t bytes;
    ss_pinned_state state; /* of pinned memory */
} ss_allocation;

typedef struct ss_storage {
    SS_VEC(ss_allocation) device, pinned;
    uint64_t spare_pinned_bytes; /* retired or idle */
    uint64_t *cells;             /* the rest of the latest slab */
    uint64_t cell_count;
} ss_storage;

struct ss_backend {
    ss_backend_setup setup;
    bool wants_profile;
    uint64_t reservable_bytes; /* what the job's own limit still leaves to the allocator */

    cudaStream_t *streams; /* the plan's */
    cudaEvent_t *events;   /* the plan's; NULL until first recorded */
    cublasHandle_t cublas;
    int32_t cublas_stream; /* or SS_NONE */
    uint64_t *stand_in_cell;
    uint64_t *token; /* what a collective without data reduces */

    /* The rescuer's thread shares the communicators and the queue's ring. The lock is held over
     * no call that can block, but for an abort. */
    pthread_mutex_t lock;
    ss_gpu_comm *comms; /* the plan's, and two of our own */
    uint32_t comm_count;
    uint32_t world_comm, microbench_comm; /* the first may be one of the plan's */
    ss_work_queue queue;

    ss_watch watch;
    ss_storage storage;
    ss_rank_health health;
    ss_link_profile inside_node, between_nodes;
};

#endif
