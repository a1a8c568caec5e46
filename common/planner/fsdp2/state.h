/* fully_shard: the state that its wrapping, its passes and its saves share. */
#ifndef SS_PLANNER_FSDP2_STATE_H
#define SS_PLANNER_FSDP2_STATE_H

#include "common/planner/fsdp/common.h"

typedef enum ss_param_group_state {
    SS_TRAINING_IDLE,
    SS_TRAINING_FORWARD,
    SS_TRAINING_PRE_BACKWARD,
    SS_TRAINING_POST_BACKWARD
} ss_param_group_state;

/* FSDPParamGroup: a unit's parameters. */
typedef struct ss_param_group {
    int32_t layout;            /* SS_NONE for a unit without weights */
    int32_t all_gather_output; /* until it is copied out */
    bool unsharded;
    ss_param_group_state training_state;
    ss_indices post_forward_indices; /* its places in the post-forward order */
} ss_param_group;

/* AllGatherState and ReduceScatterState: a buffer that another stream uses until its event. */
typedef struct ss_comm_buffer {
    int32_t buffer;
    uint32_t event;
} ss_comm_buffer;

typedef struct ss_fsdp2 {
    ss_param_group *units;
    ss_tristate *is_root;
    int32_t *unsharded, *gradients, *accumulated; /* buffers, by weight */
    bool communicates;                            /* on the shard group */
    bool replicates;                              /* the mesh has a second dimension */
    ss_indices post_forward_order;
    ss_comm_buffer last_gather, last_reduction;
    ss_indices replica_inputs; /* they live until backward ends */
    uint32_t first_event;
} ss_fsdp2;

static inline ss_fsdp2 *ss_fsdp2_of(const ss_planner *p)
{
    return p->engine_state;
}

#endif
