/* Where an operation comes from, so that a finding can speak the user's language. */
#ifndef SS_PLAN_ORIGIN_H
#define SS_PLAN_ORIGIN_H

#include "common/base/arena.h"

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

typedef struct ss_frame {
    const char *file, *function;
    const char *text; /* the source line, or NULL */
    uint32_t line;
} ss_frame;
typedef SS_VEC(ss_frame) ss_stack; /* outermost first, as Python prints it */

/* Any of the texts may be NULL. */
typedef struct ss_origin {
    const char *label; /* what a call is for: "the forward of model.layers.3" */
    ss_phase phase;
    const char *unit; /* the FSDP unit's module, or the one that runs; "" for the root */
    const char *parameter;
    ss_stack stack;
} ss_origin;

typedef enum ss_section_kind {
    SS_SECTION_SETUP,
    SS_SECTION_STEP,
    SS_SECTION_EVAL,
    SS_SECTION_SAVE,
    SS_SECTION_LOAD,
    SS_SECTION_OTHER,
    SS_SECTION_KINDS
} ss_section_kind;

/* A stretch of the job, by which reports are laid out. They call section N "action N". */
typedef struct ss_section {
    ss_section_kind kind;
    const char *name; /* "set-up", "step", "save_model" */
} ss_section;

/* The innermost frame outside the installed packages, or else the innermost, of a stack that is not
 * empty. */
const ss_frame *ss_user_frame(const ss_stack *stack);

const char *ss_phase_name(ss_phase phase);
const char *ss_section_kind_name(ss_section_kind kind);

#endif
