/* What the executor asks of a backend. No backend decides on sharding or order.
 *
 * An actor is a rank that this process plays. Every process walks every class's program in the same
 * order, so collectives reach all backends in one order, already matched.
 *
 * Calls queue work and return. A failed call words `err` on its own process; the executor then
 * issues no more work, tells the other processes before their next collective, and closes. */
#ifndef SS_EXEC_BACKEND_H
#define SS_EXEC_BACKEND_H

#include "common/base/peers.h"
#include "common/payload/kernel.h"
#include "common/plan/plan.h"

#define SS_BACKEND_ABI 1
#define SS_HOST_CLOCK SS_STREAM_COUNT /* in place of a stream */

typedef struct ss_actor ss_actor;
typedef struct ss_backend ss_backend;
typedef struct ss_measured ss_measured;

/* A piece of work on a timeline, in seconds from the start. */
typedef struct ss_span {
    uint32_t rank;
    const ss_op *op;
    uint64_t seq; /* a collective's number in its group */
    double start, end;
} ss_span;

typedef struct ss_span_sink {
    void *context;
    void (*add)(void *context, const ss_span *span); /* NULL: nobody is listening */
    /* Optional, and called by the executor: as an actor comes to each operation, and with NULL once
     * it has stopped, while its memory still stands. */
    void (*watch)(void *context, const ss_actor *actor, const ss_op *op);
} ss_span_sink;

typedef struct ss_backend_setup {
    ss_arena *arena; /* outlives the backend */
    const ss_plan *plan;
    const ss_peers *peers;
    const uint32_t *ranks; /* each actor's, ascending */
    uint32_t actor_count;
    uint32_t event_count; /* events are numbered from 0 for each actor */
    const void *options;  /* the backend's own, or NULL */
    ss_span_sink spans;
} ss_backend_setup;

/* A buffer as `map` gave it; `data` is NULL if it is absent. */
typedef struct ss_operand {
    void *data;
    uint64_t bytes;
} ss_operand;

/* One actor's side of a collective. */
typedef struct ss_member {
    uint32_t actor;
    const ss_op *op; /* its stream, and the true sizes */
    void *output;
    const void *input; /* may be the output, or this rank's part of it */
} ss_member;

/* One collective, made at once by one or more groups of a kind. Reductions are sums. */
typedef struct ss_transfer {
    const ss_op *op; /* one member's: the type, the kind of group and the true sizes */
    uint64_t seq;
    ss_dtype dtype; /* of the data, which for a clipping norm is SS_INT64 */
    uint64_t count; /* elements in the whole buffer; 0 if no data moves */
    /* Gathers and scatters: where each member's part starts in the whole, and then `count`. NULL if
     * the parts are equal. */
    const uint64_t *offsets;
    const ss_member *members; /* the actors that take part, ascending; at least one */
    uint32_t member_count;
} ss_transfer;

typedef struct ss_moment {
    double now;  /* when the work queued so far will be done; infinite if never */
    double busy; /* seconds of work queued so far */
} ss_moment;

typedef struct ss_backend_ops {
    uint32_t abi;
    const char *name; /* what the user selects: "sim", "nccl" */
    /* Every buffer is real and of its true size, and sums are in no fixed order. Otherwise only
     * buffers with a payload are mapped, and sums are in rank order. */
    bool is_hardware;

    /* Collective. A failure on one process is returned on all, and leaves nothing to close. */
    ss_status (*open)(const ss_backend_setup *setup, ss_backend **backend_out, ss_error *err);
    /* Collective, and safe after any failure. `failed`: work may be queued that will never end. */
    void (*close)(ss_backend *backend, bool failed);

    /* The driver under the caching allocator. A refusal is SS_OK with address 0. */
    ss_status (*reserve)(ss_backend *backend, uint32_t actor, uint8_t device, uint64_t bytes,
                         uint64_t *address_out, ss_error *err);
    ss_status (*release)(ss_backend *backend, uint32_t actor, uint8_t device, uint64_t address,
                         uint64_t bytes, ss_error *err);

    /* Storage for `bytes` of data in the block at `address`; on SS_HOST, which has no address, new
     * memory that kernels can reach. After `unmap`, work that is already queued may still use it.
     */
    ss_status (*map)(ss_backend *backend, uint32_t actor, uint8_t device, uint64_t address,
                     uint64_t bytes, void **data_out, ss_error *err);
    ss_status (*unmap)(ss_backend *backend, uint32_t actor, uint8_t device, void *data,
                       ss_error *err);
    /* Zeroed memory for kernels' results, outside the allocator; it lasts until `close`. */
    ss_status (*cells)(ss_backend *backend, uint32_t actor, uint64_t count, uint64_t **cells_out,
                       ss_error *err);
    /* Copy between mapped data and plain memory, in either direction, after all queued work. Done
     * on return. */
    ss_status (*copy_now)(ss_backend *backend, uint32_t actor, void *target, const void *source,
                          uint64_t bytes, ss_error *err);

    /* Told of each operation that takes time or marks a step, but for collectives: compute, sleep,
     * and every one on elements, whose kernels follow. `operands` are its buffers. */
    ss_status (*work)(ss_backend *backend, uint32_t actor, const ss_op *op,
                      const ss_operand *operands, ss_error *err);
    ss_status (*launch)(ss_backend *backend, uint32_t actor, uint8_t stream,
                        const ss_kernel *kernel, ss_error *err);
    ss_status (*collective)(ss_backend *backend, const ss_transfer *transfer, ss_error *err);

    ss_status (*record)(ss_backend *backend, uint32_t actor, uint8_t stream, uint32_t event,
                        ss_error *err);
    /* With SS_HOST_CLOCK as the stream, the host blocks. Like `synchronize` and `copy_now`, it then
     * returns by the deadline: SS_ETIMEOUT says which collective this rank is stuck in. */
    ss_status (*wait)(ss_backend *backend, uint32_t actor, uint8_t stream, uint32_t event,
                      ss_error *err);
    ss_status (*synchronize)(ss_backend *backend, uint32_t actor, ss_error *err);

    /* Optional: a simulated clock. */
    ss_moment (*clock)(ss_backend *backend, uint32_t actor, uint8_t stream);
    /* Optional, collective: what was measured, once all work is done. It lives in the arena. */
    ss_status (*measure)(ss_backend *backend, ss_measured **measured_out, ss_error *err);
    /* Optional: add to `list` what the clock takes the job's hardware to be. */
    ss_status (*assume)(ss_arena *arena, const ss_job *job, ss_strings *list, ss_error *err);
} ss_backend_ops;

/* Where member `index` of a group of `size` has its part of a gather or scatter. */
static inline uint64_t ss_part_offset(const ss_transfer *transfer, uint32_t size, uint32_t index)
{
    return transfer->offsets ? transfer->offsets[index] : transfer->count / size * index;
}

/* The process that plays `rank`: each takes a run of consecutive ranks. */
static inline uint32_t ss_process_of(uint32_t rank, uint32_t world_size, uint32_t processes)
{
    return processes >= world_size ? rank : (uint32_t)((uint64_t)rank * processes / world_size);
}

#endif
