/* The operations that a plan is made of. */
#ifndef SS_PLAN_OP_H
#define SS_PLAN_OP_H

#include <stdbool.h>
#include <stdint.h>

#define SS_HOST 0xff /* in place of a device */
#define SS_OP_BUFFERS 4

typedef enum ss_stream {
    SS_STREAM_COMPUTE,
    SS_STREAM_COPY_IN, /* prepares a shard for its gather */
    SS_STREAM_GATHER,
    SS_STREAM_REDUCE,
    SS_STREAM_REPLICA, /* the all-reduce that follows a reduce-scatter */
    SS_STREAM_COUNT
} ss_stream;

typedef enum ss_phase {
    SS_PHASE_INIT,
    SS_PHASE_FORWARD,
    SS_PHASE_BACKWARD,
    SS_PHASE_OPTIMIZER,
    SS_PHASE_SAVE,
    SS_PHASE_LOAD,
    SS_PHASE_SCRIPT, /* the script's own barriers, reductions and waits */
    SS_PHASE_COUNT
} ss_phase;

/* What memory is for. */
typedef enum ss_use {
    SS_USE_PARAMETERS,
    SS_USE_GRADIENTS,
    SS_USE_OPTIMIZER,
    SS_USE_ACTIVATIONS,
    SS_USE_COMMUNICATION,
    SS_USE_TEMPORARIES,
    SS_USE_CHECKPOINT,
    SS_USE_COUNT
} ss_use;

typedef enum ss_collective {
    SS_ALL_GATHER,
    SS_REDUCE_SCATTER,
    SS_ALL_REDUCE,
    SS_BROADCAST, /* from the group's first member */
    SS_BARRIER,
    SS_OBJECT, /* a pickled exchange, which NCCL carries as two collectives */
    SS_COLLECTIVE_COUNT
} ss_collective;

typedef enum ss_content { SS_CONTENT_WEIGHTS, SS_CONTENT_MOMENT1, SS_CONTENT_MOMENT2 } ss_content;

/* Which operands a product transposes; matrices are row-major. */
typedef enum ss_form {
    SS_FORM_FORWARD,        /* out[m x n] = a[m x k] b[n x k]' */
    SS_FORM_INPUT_GRADIENT, /* out[m x n] = a[m x k] b[k x n] */
    SS_FORM_WEIGHT_GRADIENT /* out[m x n] = a[k x m]' b[k x n] */
} ss_form;

/* The comments list `buffers` in order; an operation writes the first and reads the rest. Buffers
 * with layouts meet element by element, wherever both hold the same element of the same weight. */
typedef enum ss_op_kind {
    SS_OP_ALLOC,
    SS_OP_FREE,
    SS_OP_EMPTY_CACHE,
    SS_OP_COMPUTE,        /* output, a, b; any may be absent. It carries no payload */
    SS_OP_FILL,           /* the initial weights */
    SS_OP_ZERO,           /* all of the buffer */
    SS_OP_COPY,           /* target, source */
    SS_OP_GRADIENT,       /* gradient, gathered weights */
    SS_OP_CHECK_GRADIENT, /* none, reduced gradient, weights */
    SS_OP_SQUARES,        /* total, gradient: adds to the clipping norm */
    SS_OP_CLIP,           /* gradient, total */
    SS_OP_UPDATE,         /* weights, gradient, and the two moments, which it also writes */
    SS_OP_COLLECTIVE,     /* output, input; the same buffer if in place; none for a barrier */
    SS_OP_RECORD,         /* `stream` records `event` */
    SS_OP_WAIT,           /* `stream` waits for `event` */
    SS_OP_HOST_WAIT,      /* the host waits for `event` */
    SS_OP_SYNCHRONIZE,    /* the host waits for every stream */
    SS_OP_SLEEP,          /* the host works for `seconds` */
    SS_OP_OPEN,           /* the ranks of a save or load meet before it */
    SS_OP_WRITE,          /* none, source */
    SS_OP_READ,           /* target */
    SS_OP_CLOSE,          /* and after it */
    SS_OP_RAISE,          /* PyTorch raises the program's `fault` */
    SS_OP_LOOP,           /* what follows, up to the matching end, runs `repeat` times */
    SS_OP_END_LOOP,
    SS_OP_BEGIN_STEP,
    SS_OP_END_MICRO_BATCH,
    SS_OP_END_STEP,
} ss_op_kind;

typedef struct ss_op {
    uint8_t kind;   /* ss_op_kind */
    uint8_t stream; /* ss_stream */
    uint8_t device; /* a GPU of the process, or SS_HOST */
    uint8_t dtype;  /* ss_dtype: of a new buffer, a product or a collective */

    /* Its origin, so that a finding can speak the user's language. */
    uint8_t phase; /* ss_phase */
    uint32_t action;
    int32_t module;    /* the unit's, or the one that runs; or SS_NONE */
    int32_t parameter; /* or SS_NONE */

    int32_t buffers[SS_OP_BUFFERS]; /* SS_NONE where absent; a number is reused once freed */
    union {
        struct {
            uint64_t bytes;
            int32_t layout;  /* SS_NONE: it holds no weight's elements */
            bool whole;      /* all parts of the layout, not just this rank's */
            bool only_warns; /* PyTorch goes on if it is refused */
            bool is_total;   /* holds the clipping norm's sum of squares, as one uint64 */
            uint8_t use;     /* ss_use */
        } alloc;
        struct {
            uint8_t other_streams; /* a bit for each stream named to record_stream() */
        } free;
        struct {
            uint64_t bytes; /* read and written in all; set for every operation on elements */
            float flops;
            uint32_t m, n, k, batch; /* a product, `batch` times over; m is 0 if there is none */
            uint8_t form;            /* ss_form */
            uint8_t work;            /* ss_work */
            bool crosses_to_host;    /* one buffer is on the host and one is not */
            bool accumulate;         /* copy: adds to the target */
            bool average;            /* copy: divides by the number of data-parallel ranks */
        } work;
        struct {
            uint64_t numel_in, numel_out;
            uint64_t signature; /* of what it carries: equal calls that differ here are crossed */
            uint8_t type;       /* ss_collective */
            uint8_t group;      /* ss_group_kind */
            bool uneven;        /* an all-gather whose inputs may differ in size */
            bool checks_order; /* FSDP1's own check of the forward order, which raises if crossed */
        } call;
        struct {
            uint32_t action;   /* the save or load that it serves */
            uint8_t content;   /* ss_content */
            bool on_all_ranks; /* open, close: whatever that action's `ranks` says */
        } file;
        uint32_t event;
        uint64_t repeat;
        double seconds;
    };
} ss_op;

static inline bool ss_carries_tensor(const ss_op *call)
{
    return call->call.type != SS_BARRIER && call->call.type != SS_OBJECT;
}

/* How far a call moves its group's sequence number. */
static inline unsigned ss_numbers_taken(const ss_op *call)
{
    return call->call.type == SS_OBJECT ? 2 : 1;
}

const char *ss_collective_name(ss_collective type); /* "all_gather" */
const char *ss_stream_name(ss_stream stream);
const char *ss_phase_name(ss_phase phase);
const char *ss_use_name(ss_use use);

#endif
