/* The CUDA streams of a planned job, in the order of the plan's table. */
#ifndef SS_PLANNER_STREAMS_H
#define SS_PLANNER_STREAMS_H

#include "common/plan/op.h"

typedef enum ss_stream {
    SS_STREAM_COMPUTE = SS_DEFAULT_STREAM,
    SS_STREAM_COPY_IN, /* prepares a shard for its gather */
    SS_STREAM_GATHER,
    SS_STREAM_REDUCE,
    SS_STREAM_REPLICA, /* the all-reduce that follows a reduce-scatter */
    SS_STREAM_COUNT
} ss_stream;

#endif
