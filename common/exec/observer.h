/* Following a run to do more with a plan's operations, such as carrying a payload through
 * them. Every function is optional. One that fails sets the executor's status, with SS_ISSUE. */
#ifndef SS_EXEC_OBSERVER_H
#define SS_EXEC_OBSERVER_H

#include "common/exec/executor.h"

struct ss_observer {
    void *context;
    bool has_parameters; /* as in ss_backend_setup */

    /* Collective, before and after the backend is opened. */
    ss_status (*prepare)(void *context, ss_executor *x);
    void (*open)(void *context, ss_executor *x);

    /* A class's host comes to a section or to an operation. All processes see every class. */
    void (*enter_section)(void *context, ss_class_state *c);
    void (*come_to)(void *context, ss_class_state *c, const ss_op *op);

    /* The bytes of payload in a new buffer, which are then mapped. */
    uint64_t (*buffer_bytes)(void *context, ss_rank_state *rank, const ss_op *alloc);
    /* A rank that is played here does work on elements, or reads or writes a checkpoint. */
    void (*apply)(void *context, ss_rank_state *rank, const ss_op *op);

    /* Calls reach the backend only through these three, with the ranks of the parties that are
     * played here. The simulator has them in turn, once a call is matched. Hardware has each for
     * all the calls of its own rank's group before the next, and that rank's class as the only
     * party. */
    void (*before_call)(void *context, ss_executor *x, const ss_parties *parties);
    void (*transfer)(void *context, ss_executor *x, const ss_parties *parties);
    void (*after_call)(void *context, ss_executor *x, const ss_parties *parties);
    /* A call is matched, with all its parties; on every process. */
    void (*matched)(void *context, ss_executor *x, const ss_parties *parties);

    /* If set, a class stops at SS_OP_OPEN and SS_OP_CLOSE, as its `gate`, until this clears that.
     * True if it did so for any class. */
    bool (*try_gate)(void *context, ss_class_state *c);

    /* Collective, unless something has failed: all work is done, and memory still stands. */
    void (*finish)(void *context, ss_executor *x);
    void (*close)(void *context); /* always, once `prepare` was called */
};

#endif
