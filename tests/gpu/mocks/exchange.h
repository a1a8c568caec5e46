/* How the double of NCCL moves data: through one sparse file in memory, which all ranks map. */
#ifndef SS_TESTS_FAKE_EXCHANGE_H
#define SS_TESTS_FAKE_EXCHANGE_H

#include <nccl.h>
#include <stdatomic.h>

#include "tests/gpu/mocks/fake.h"

#define FAKE_RANKS 8
#define FAKE_SPLITS 5 /* the world counts as the first */
#define FAKE_MESSAGE_BYTES (UINT64_C(64) << 20)

typedef enum fake_kind {
    FAKE_ALL_GATHER,
    FAKE_REDUCE_SCATTER,
    FAKE_ALL_REDUCE,
    FAKE_BROADCAST
} fake_kind;

/* What all members must agree on. */
typedef struct fake_shape {
    fake_kind kind;
    ncclDataType_t type;
    int root;
    size_t count;
} fake_shape;

typedef struct fake_message {
    _Atomic uint64_t seq;
    fake_shape shape;
    double sent_at;
    char data[FAKE_MESSAGE_BYTES];
} fake_message;

typedef struct fake_joiner {
    atomic_bool joined, finalized;
    int colour, key;
    char gpu[128]; /* host and device */
} fake_joiner;

/* A rank's messages alternate between two places. It sends number n + 2 only after all have sent
 * n + 1, and so have read n. */
typedef struct fake_world {
    fake_joiner joiners[FAKE_SPLITS][FAKE_RANKS];
    fake_message messages[FAKE_SPLITS][FAKE_RANKS][2];
} fake_world;

typedef enum fake_stage { FAKE_JOINING, FAKE_OPEN, FAKE_FINALIZING, FAKE_FINALIZED } fake_stage;

struct ncclComm {
    fake_world *world;
    int world_size, world_rank;
    int split, splits; /* which of the world's it came from; how many it has made */
    int size, rank;
    int members[FAKE_RANKS]; /* as ranks of the world */
    fake_stage stage;
    ncclResult_t error;
    bool dead;
    struct ncclComm *child; /* of a split in progress */
    struct ncclComm **child_out;
    uint64_t issued, completed;
};

typedef struct fake_collective {
    fake_shape shape;
    const void *input;
    void *output;
    ncclComm_t comm;
    cudaStream_t stream;
    bool stalls, corrupts;
    uint64_t seq;
} fake_collective;

void fake_check_collective(const fake_collective *call);

/* A fake_task. Unequal calls never end, which is the kindest thing that NCCL does with them. */
bool fake_run_collective(void *argument, double *clock);

#endif
