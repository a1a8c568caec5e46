/* The payload's arithmetic on single elements, shared by the CPU's loops, the reference and the
 * CUDA kernels. It is all fp32 with no fused multiply-add, so each of them rounds alike. */
#ifndef SS_PAYLOAD_ELEMENT_H
#define SS_PAYLOAD_ELEMENT_H

#include "common/base/floats.h"

/* Large enough for a step to show in a bf16 weight. */
#define SS_LEARNING_RATE 0.015625F
#define SS_WEIGHT_DECAY 0.01F
#define SS_BETA1 0.9F
#define SS_BETA2 0.999F
#define SS_SQUARE_UNIT 1048576.0F /* squares are summed as integers, in units of 2^-20 */

/* The key of one rank's targets in one micro-batch, from the weight's key for that step. */
SS_ELEMENT uint64_t ss_target_key(uint64_t step_key, uint32_t rank, uint32_t micro_batch)
{
    return ss_key_with(step_key, (uint64_t)rank << 32 | micro_batch);
}

/* 32-bit multiplications only, as those vectorise everywhere. */
SS_ELEMENT uint32_t ss_hash(uint64_t key, uint64_t index)
{
    uint32_t x = ((uint32_t)index + (uint32_t)key) * 0x9e3779b1U;
    x = (x ^ (x >> 15) ^ (uint32_t)(key >> 32) ^ (uint32_t)(index >> 32)) * 0x85ebca77U;
    return x ^ (x >> 16);
}

/* An initial weight or a gradient's target: evenly spread from -0.5 to 0.5. */
SS_ELEMENT float ss_random_value(uint64_t key, uint64_t index)
{
    return (float)(int32_t)(ss_hash(key, index) >> 8) * (1.0F / 16777216.0F) - 0.5F;
}

SS_ELEMENT float ss_gradient_value(float weight, uint64_t target_key, uint64_t index)
{
    return weight - ss_random_value(target_key, index);
}

/* Terms are added modulo 2^64, so order and layout do not matter. The factor is odd, so a change
 * to any one element changes the sum. */
SS_ELEMENT uint64_t ss_checksum_term(float value, uint64_t key, uint64_t index)
{
    uint32_t hash = ss_hash(key, index);
    return (uint64_t)(ss_float_bits(value) ^ hash) * (hash | 1);
}

SS_ELEMENT uint64_t ss_square_term(float gradient)
{
    return (uint32_t)(int32_t)ss_at_most(gradient * gradient * SS_SQUARE_UNIT, 2.0e9F);
}

/* What clipping to a norm of 1 multiplies by. */
SS_ELEMENT float ss_clip_factor(uint64_t squares)
{
    return ss_at_most(1.0F / (sqrtf((float)squares / SS_SQUARE_UNIT) + 1e-6F), 1.0F);
}

typedef struct ss_adam {
    float keep;         /* what weight decay leaves */
    float first_scale;  /* 1 / (1 - beta1^t) */
    float second_scale; /* 1 / (1 - beta2^t) */
} ss_adam;

SS_ELEMENT float ss_sgd_update(float weight, float gradient)
{
    return weight - SS_LEARNING_RATE * gradient;
}

SS_ELEMENT float ss_adam_update(ss_adam adam, float weight, float gradient, float *moment1,
                                float *moment2)
{
    *moment1 = SS_BETA1 * *moment1 + (1.0F - SS_BETA1) * gradient;
    *moment2 = SS_BETA2 * *moment2 + (1.0F - SS_BETA2) * gradient * gradient;
    float ratio = *moment1 * adam.first_scale / (sqrtf(*moment2 * adam.second_scale) + 1e-8F);
    /* Exact Adam stays below 8; only a second moment that underflowed in a narrow dtype passes it.
     */
    ratio = -ss_at_most(-ss_at_most(ratio, 8.0F), 8.0F);
    return weight * adam.keep - SS_LEARNING_RATE * ratio;
}

/* Whether a reduced gradient lies further from the sum over `ranks` and `micro_batches`, divided by
 * `ranks`, than `tolerance` times the like mean of the terms' sizes. */
SS_ELEMENT int ss_gradient_is_off(float gradient, float gathered_weight, uint64_t step_key,
                                  uint64_t index, uint32_t ranks, uint32_t micro_batches,
                                  float tolerance)
{
    float sum = 0.0F;
    float size = 0.0F;
    for (uint32_t micro_batch = 0; micro_batch < micro_batches; micro_batch++) {
        for (uint32_t rank = 0; rank < ranks; rank++) {
            uint64_t key = ss_target_key(step_key, rank, micro_batch);
            float term = ss_gradient_value(gathered_weight, key, index);
            sum += term;
            size += fabsf(term);
        }
    }
    /* The last term covers fp16's subnormals. Written so that a NaN is off. */
    float bound = tolerance * size / (float)ranks + 1.2e-7F * (float)micro_batches;
    return !(fabsf(gradient - sum / (float)ranks) <= bound);
}

#endif
