/* fully_shard: the state that its wrapping, its passes and its saves share. */
#ifndef SS_PLANNER_FSDP2_FSDP2_H
#define SS_PLANNER_FSDP2_FSDP2_H

#include "common/planner/wrapping.h"

typedef enum ss_stage {
    SS_STAGE_IDLE,
    SS_STAGE_FORWARD,
    SS_STAGE_BACKWARD,
    SS_STAGE_DONE
} ss_stage;

/* A unit's parameter group. */
typedef struct ss_sharded_unit {
    int32_t layout;   /* SS_NONE for a unit without weights */
    int32_t arriving; /* the output of a gather that has not been copied out */
    bool unsharded;
    ss_stage stage;
    ss_indices exits; /* its places in the order of exit */
} ss_sharded_unit;

/* A buffer that another stream may be using until its event. */
typedef struct ss_lingering {
    int32_t buffer;
    uint32_t event;
} ss_lingering;

typedef struct ss_fsdp2 {
    ss_sharded_unit *units;
    ss_role *roles;
    int32_t *unsharded, *gradients, *accumulated; /* buffers, by weight */
    bool communicates;                            /* on the shard group */
    bool replicates;                              /* the mesh has a second dimension */
    ss_indices exit_order;
    ss_lingering last_gather, last_reduction;
    ss_indices replica_inputs; /* they live until backward ends */
    uint32_t first_event;
} ss_fsdp2;

static inline ss_fsdp2 *ss_fsdp2_of(const ss_planner *p)
{
    return p->api_state;
}

void ss_fsdp2_wrap(ss_planner *p);
void ss_fsdp2_reshard(ss_planner *p, int32_t unit);
void ss_fsdp2_save_model(ss_planner *p, const ss_action *action);
void ss_fsdp2_save_optimizer(ss_planner *p, const ss_action *action);
void ss_fsdp2_load_model(ss_planner *p, const ss_action *action);

#endif
