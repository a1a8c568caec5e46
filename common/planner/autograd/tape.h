/* Autograd, for memory and order alone. Forward runs a route and leaves a tape; backward reads the
 * tape from its end. The APIs hang their hooks on it just where PyTorch would call them. */
#ifndef SS_PLANNER_AUTOGRAD_TAPE_H
#define SS_PLANNER_AUTOGRAD_TAPE_H

#include "common/planner/planner.h"

typedef enum ss_note_kind {
    SS_NOTE_OPERATOR,
    SS_NOTE_MARK,  /* a hook that is a node of the graph */
    SS_NOTE_BLOCK, /* the entry of a checkpointed block; `saved` holds its inputs */
} ss_note_kind;

typedef struct ss_note {
    ss_note_kind kind;
    int32_t step;
    uint8_t needs;   /* the operands that need a gradient */
    bool recomputed; /* a block */
    int32_t block;   /* the note of the checkpointed block around it, or SS_NONE */
    int32_t saved[SS_STEP_SAVED];
    ss_hook *hook;
    int32_t unit;
} ss_note;

typedef struct ss_value_hook {
    ss_hook *hook;
    int32_t unit;
    int32_t next;
} ss_value_hook;

typedef struct ss_value_state {
    int32_t buffer; /* while a Python variable holds it */
    int32_t kept;   /* while selective checkpointing does */
    int32_t gradient;
    int32_t first_hook, last_hook;
    bool needs_gradient;
    uint8_t tag; /* ss_tag */
} ss_value_state;

struct ss_tape {
    const ss_route *route;
    ss_value_state *values;
    SS_VEC(ss_note) notes;
    SS_VEC(ss_value_hook) hooks;
    int32_t *note_of;   /* by step */
    ss_indices entries; /* the steps of the modules that are running */
    int32_t block;      /* the note of the checkpointed block that is running, or SS_NONE */
    bool recomputing;
    int32_t hooked_table;      /* a lookup in it needs a gradient, frozen or not; or SS_NONE */
    uint32_t split_depth;      /* tensor-parallel modules that are running */
    uint32_t *uses_left;       /* by weight, during backward */
    int32_t *weight_gradients; /* by weight: the sum of its uses so far */
};

ss_tape *ss_tape_create(ss_planner *p);

void ss_forward(ss_planner *p, const ss_route *route, bool whole);
void ss_backward(ss_planner *p);
void ss_discard_tape(ss_planner *p); /* free all that a forward left behind */

/* Run a checkpointed block again, until it has remade all that its backward needs. */
void ss_recompute_block(ss_planner *p, int32_t block_note);
bool ss_note_saves(const ss_planner *p, const ss_note *note);

/* The buffer in which `step` finds a parameter; if there is none, it raises. */
int32_t ss_use_weight(ss_planner *p, const ss_step *step, int32_t parameter);

/* For the APIs. No hook is left without gradients or in a recomputation. */
bool ss_needs_gradient(const ss_planner *p, int32_t value);
bool ss_is_taping(const ss_planner *p);
void ss_hook_here(ss_planner *p, ss_hook *hook, int32_t unit);
void ss_hook_value(ss_planner *p, int32_t value, ss_hook *hook, int32_t unit); /* on its gradient */

/* One kernel of an operator, on `output`, `a` and `b`. `product` may be NULL. */
typedef struct ss_kernel_cost {
    const ss_product *product;
    ss_form form;
    ss_work work;
    double flops;
    uint64_t bytes;
} ss_kernel_cost;
void ss_emit_compute(ss_planner *p, const ss_kernel_cost *cost, int32_t output, int32_t a,
                     int32_t b);

int32_t ss_alloc_value(ss_planner *p, ss_use use, int32_t value);
uint64_t ss_value_bytes(const ss_planner *p, int32_t value);
uint64_t ss_step_bytes(const ss_planner *p, const ss_step *step); /* of its operands and results */
void ss_move_to_step(ss_planner *p, const ss_step *step);         /* take its origin and device */

#endif
