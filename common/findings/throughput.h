/* What a predicted step time means for training. */
#ifndef SS_FINDINGS_THROUGHPUT_H
#define SS_FINDINGS_THROUGHPUT_H

#include "common/findings/result.h"

/* Of the last step that ends; all are NAN if none does. Tokens and FLOPs need a job. */
typedef struct ss_throughput {
    double step_seconds;
    double tokens_per_second_per_gpu;
    double flops_utilisation; /* the model's FLOPs, without recomputation, over the GPU's peak */
    double exposed_seconds;   /* in which the compute stream waits for communication */
} ss_throughput;

ss_throughput ss_throughput_of(const ss_result *result);

#endif
