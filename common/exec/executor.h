/* The executor's state; private to exec/.
 *
 * A walker goes through one class's program until it must wait for other classes. Every process has
 * all walkers and moves them in the same order, so all agree on what happens without asking each
 * other. Only actors, the ranks that this process plays, have memory and call the backend. */
#ifndef SS_EXEC_EXECUTOR_H
#define SS_EXEC_EXECUTOR_H

#include "common/exec/execute.h"
#include "common/checkpoint/persist.h"
#include "common/plan/cursor.h"
#include "common/plan/order.h"

typedef struct ss_executor ss_executor;
typedef struct ss_placement ss_placement;
typedef struct ss_reference ss_reference;

typedef struct ss_walker {
    const ss_program *program;
    ss_cursor cursor;
    ss_order order;
    const ss_op *waiting; /* a collective, or the opening or closing of a file */
    bool ended, halted;   /* at its program's end, or for good before it */
    uint32_t action;
    uint64_t seq[SS_GROUP_KINDS];  /* collectives so far */
    uint32_t team[SS_GROUP_KINDS]; /* the lowest class that it meets there, however indirectly */
    double arrival;                /* at the collective that it waits in */
    ss_progress progress;          /* which a load changes */
    uint64_t steps_taken;
    uint32_t micro_batch;
    const ss_op **allocs;      /* by buffer: its latest allocation; only in a run */
    ss_placement **placements; /* by layout, once needed */
    SS_VEC(ss_actor *) actors;
} ss_walker;

typedef SS_VEC(ss_walker *) ss_team;

typedef struct ss_buffer_state {
    const ss_op *alloc; /* NULL unless it lives */
    ss_block *block;
    void *data;
} ss_buffer_state;

typedef struct ss_device {
    ss_actor *actor;
    uint8_t index;
    ss_allocator *allocator;
    uint64_t by_use[SS_USE_COUNT];
} ss_device;

typedef struct ss_host_memory {
    uint64_t bytes;
    uint64_t by_use[SS_USE_COUNT];
} ss_host_memory;

struct ss_actor {
    ss_executor *executor;
    ss_walker *walker;
    uint32_t index, rank;
    bool halted;      /* by a refused allocation */
    size_t halted_at; /* that operation's place */
    ss_buffer_state *buffers;
    ss_device *devices;
    ss_host_memory host;
    ss_host_memory *host_peaks; /* by action; only in a prediction */
    ss_shortage shortage;
    ss_moment step_start;
    ss_step_time step;
    uint64_t *cells; /* for the payload's checks */
};

struct ss_executor {
    ss_arena *arena;   /* the outcome's */
    ss_arena *scratch; /* dies with the executor */
    const ss_plan *plan;
    const ss_backend_ops *ops;
    ss_backend *backend;
    const ss_peers *peers;
    const ss_run_options *run; /* NULL in a prediction */
    ss_span_sink spans;
    ss_outcome *outcome;
    SS_VEC(ss_walker) walkers;
    SS_VEC(ss_actor) actors;
    uint32_t group_events;     /* the first of one event for each kind of group */
    ss_team team;              /* of the collective at hand */
    SS_VEC(ss_member) members; /* likewise */

    /* This process's first failure. After one no more work is issued, and all stop when they agree.
     */
    ss_status status;
    ss_error *err;
    bool stopped;

    uint64_t stride;
    bool verifies;
    uint64_t *weight_keys;      /* by parameter: from the seed and its name */
    const bool *weight_is_used; /* by the whole forward pass */
    ss_reference *reference;
    ss_persist *persist;
    uint32_t open_action; /* the save or load under way, or 0 */
    bool has_staged_saves;
    void *transfer_buffer;
};

/* Make a call unless something has failed, and remember its failure. */
#define SS_ISSUE(x, call)                                                                          \
    do {                                                                                           \
        if ((x)->status == SS_OK)                                                                  \
            (x)->status = (call);                                                                  \
    } while (0)

/* Collective in a run: stop all processes if any has failed or run out of memory. False if so. */
bool ss_executor_agree(ss_executor *x);

/* matcher.c */
void ss_form_teams(ss_executor *x);
bool ss_try_collective(ss_executor *x, ss_walker *walker); /* true if the walker's team moved on */
void ss_pass_collective(ss_walker *walker);
void ss_find_hang(ss_executor *x);

/* collective.c: hand a matched collective to the backend. */
void ss_issue_collective(ss_executor *x, const ss_team *team);

/* memory.c */
void ss_memory_open(ss_actor *actor);
void ss_memory_close(ss_actor *actor);
void ss_memory_allocate(ss_actor *actor, const ss_op *op);
void ss_memory_free(ss_actor *actor, const ss_op *op);
void ss_memory_empty_cache(ss_actor *actor);
void ss_memory_host_waited(ss_actor *actor);
void ss_memory_begin_action(ss_actor *actor, uint32_t action);

/* summary.c: gather the actors' figures into the outcome. */
void ss_summarise(ss_executor *x); /* collective */
void ss_summarise_measured(ss_executor *x);

/* files.c */
bool ss_try_gate(ss_executor *x, ss_walker *walker); /* true if a save or load opened or closed */
void ss_files_transfer(ss_actor *actor, const ss_op *op);
void ss_files_read_initial(ss_actor *actor, const ss_op *op);
void ss_files_commit(ss_executor *x); /* collective, once a save has been made */
void ss_files_finish(ss_executor *x); /* collective */

#endif
