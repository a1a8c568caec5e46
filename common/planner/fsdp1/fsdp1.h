/* FullyShardedDataParallel: the state that its wrapping, its passes and its saves share. */
#ifndef SS_PLANNER_FSDP1_FSDP1_H
#define SS_PLANNER_FSDP1_FSDP1_H

#include "common/planner/wrapping.h"

/* A unit's flat parameter. */
typedef struct ss_flat {
    int32_t layout, master; /* SS_NONE for a unit without weights */
    int32_t gathered;       /* while it is held */
    int32_t summoned;       /* in the stored dtype, outside any forward */
    int32_t gradient;       /* unsharded, waiting under no_sync */

    /* What the layers would find. */
    bool exposed;          /* the flat parameter points at the gathered buffer */
    bool views_gathered;   /* the modules' attributes do */
    uint64_t views_update; /* the optimizer's step count when those views were made */
    bool stranded;         /* a backward has left them with views, in place of their parameters */

    bool prefetched;
    bool awaits_forward, awaits_backward; /* so a prefetch is of use */
    bool in_backward;                     /* from its out mark to its release */
    bool ran_out_mark, has_release_mark;
    int32_t entry_place, exit_place; /* in the two orders, or SS_NONE */
} ss_flat;

typedef struct ss_fsdp1 {
    ss_flat *flats; /* by unit */
    ss_role *roles;
    int32_t *gradients; /* by weight: from this backward */
    bool sharded;
    ss_group_kind group; /* the process group that FSDP was given */
    bool past_first_backward;
    ss_indices entry_order, exit_order;
    ss_indices free_events; /* limit_all_gathers' queue */
    uint32_t first_event;
} ss_fsdp1;

static inline ss_fsdp1 *ss_fsdp1_of(const ss_planner *p)
{
    return p->api_state;
}

void ss_fsdp1_wrap(ss_planner *p);
void ss_fsdp1_summon(ss_planner *p, int32_t unit);
void ss_fsdp1_dismiss(ss_planner *p, int32_t unit);
void ss_fsdp1_save_model(ss_planner *p, const ss_action *action);
void ss_fsdp1_save_optimizer(ss_planner *p, const ss_action *action);
void ss_fsdp1_load_model(ss_planner *p, const ss_action *action);
void ss_fsdp1_load_optimizer(ss_planner *p, const ss_action *action);

#endif
