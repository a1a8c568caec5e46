/* One save or load, and which tensors it covers. */
#ifndef SS_CHECKPOINT_REQUEST_H
#define SS_CHECKPOINT_REQUEST_H

#include "common/checkpoint/format.h"
#include "common/checkpoint/persist.h"

typedef struct ss_request {
    ss_arena *arena; /* lasts as long as the save or load */
    const ss_plan *plan;
    const ss_peers *peers;
    ss_position at; /* of the action */
    ss_part part;
    bool sharded;
} ss_request;

/* The weight that a parameter is stored as. Ties are as wrapping leaves them on rank 0. */
static inline int32_t ss_request_weight(const ss_request *request, int32_t parameter)
{
    return ss_plan_program(request->plan, 0)->annotation->units->weight_of[parameter];
}

/* Whether the part holds that content of a parameter. `updates` is by weight. */
static inline bool ss_request_covers(const ss_request *request, const uint64_t *updates,
                                     int32_t parameter, ss_content content)
{
    if (ss_request_weight(request, parameter) != parameter)
        return false;
    if (content == SS_CONTENT_WEIGHTS)
        return request->part == SS_PART_MODEL;
    return request->part == SS_PART_OPTIMIZER && updates[parameter] > 0 &&
           request->plan->annotation->job->train.optimizer != SS_SGD;
}

/* Tables by parameter and content are flat, with this many entries and this index. */
static inline size_t ss_request_slots(const ss_request *request)
{
    return request->plan->annotation->model->parameters.count * SS_CONTENT_KINDS;
}

static inline size_t ss_request_slot(int32_t parameter, ss_content content)
{
    return (size_t)parameter * SS_CONTENT_KINDS + content;
}

#endif
