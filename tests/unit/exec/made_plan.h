/* Plans that tests make operation by operation, and seeded random ones. */
#ifndef SS_TESTS_EXEC_MADE_PLAN_H
#define SS_TESTS_EXEC_MADE_PLAN_H

#include "common/exec/execute.h"
#include "tests/unit/harness.h"

#define MADE_STREAMS 3
#define MADE_EVENTS 2

/* One node of H100s, with an empty program for each rank. Communicator 0 is the world. */
ss_plan *new_plan(uint32_t ranks);

/* Each returns the new operation, for more to be set. A call carries 4 fp32 from each member. */
ss_op *add_op(ss_program *program, ss_op_kind kind, uint16_t stream);
ss_op *add_kernel(ss_program *program, uint16_t stream, double seconds);
ss_op *add_call(ss_program *program, ss_collective type, uint16_t stream, uint16_t comm,
                uint32_t peer);

ss_plan *with_classes(ss_plan *plan);
const ss_outcome *predict(const ss_plan *plan, ss_predict_options options);

typedef struct plan_shape {
    uint32_t most_ops; /* of a rank */
    uint32_t swaps;    /* of two neighbours in a program, which may make the plan hang */
    uint64_t rounds;   /* above 0, each program is one loop of steps with kernels and memory */
} plan_shape;

/* Two to four ranks that make collectives, sends, receives and groups on several communicators and
 * streams, with events and waits on the host. Calls that meet always fit. */
ss_plan *random_plan(uint64_t seed, plan_shape shape);

#endif
