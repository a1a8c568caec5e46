/* What a predicted step time means for training. */
#ifndef SS_EXPLAIN_THROUGHPUT_H
#define SS_EXPLAIN_THROUGHPUT_H

#include "common/explain/result.h"

/* Of the last step; all are NAN if the job fails before it ends, or has none. */
typedef struct ss_throughput {
    double step_seconds;
    double tokens_per_second_per_gpu;
    double flops_utilisation; /* the model's FLOPs, without recomputation, over the GPU's peak */
    double exposed_seconds;   /* in which the compute stream waits */
} ss_throughput;

ss_throughput ss_throughput_of(const ss_result *result);

#endif
