/* What the payload's figures depend on, and what they must not. */
#include "common/base/size.h"
#include "common/payload/kernel.h"
#include "tests/unit/exec/small_job.h"

/* In fp32, each of these adds the same ranks' gradients in the same order. */
static const char *const layouts[] = {
    "parallel.wrap=null",
    "parallel.wrap={min_params: 100}",
    "parallel.use_orig_params=true",
    "parallel.strategy=shard_grad_op",
    "parallel.strategy=no_shard",
    "parallel.cpu_offload=true",
    "parallel.forward_prefetch=true\nparallel.backward_prefetch=post",
    "model.init=rank0\nparallel.sync_module_states=true",
    "model.init=local_rank0\nprogram=[load_model, step, step]",
    "model.init=rank0\nprogram=[load_model, wrap, step, load_model, step]",
    "train.activation_checkpointing=true",
    "program=[eval, step, save_model, save_optimizer, barrier, step, eval]",
    FSDP2,
    (FSDP2 "model.init=meta\nparallel.cpu_offload=true"),
    DDP,
};

SS_TEST_LOOP(the_digest_does_not_depend_on_the_layout, SS_COUNT(layouts))
{
    ck_assert_uint_eq(digest_of(layouts[row]), digest_of(NULL));
}

static const char *const arithmetics[] = {
    "",
    "train.seed=1",
    "program=[eval]",
    "program=[step]",
    "program=[make_optimizer, step, make_optimizer, step]",
    "cluster.gpus_per_node=3",
    "train.accumulate=3",
    "train.clip_grad_norm=true",
    "train.optimizer=sgd",
    "train.optimizer=adam",
    "train.optimizer=adamw_8bit",
    "model.dtype=bf16",
    "model.dtype=fp16",
    "model.config.tie_word_embeddings=true",
    "model.trainable=['*.mlp.*']\nparallel.use_orig_params=true",
    (FSDP2 "model.lora={r: 2, targets: [q_proj]}"),
    "parallel.mixed_precision={param: bf16}",
    "parallel.mixed_precision={param: bf16, reduce: fp32}",
    "parallel.mixed_precision={param: bf16}\ntrain.accumulate=3\ntrain.no_sync=true",
    (HYBRID "parallel.mixed_precision={param: bf16}"),
};

SS_TEST(the_digest_follows_the_arithmetic)
{
    uint64_t digests[SS_COUNT(arithmetics)];
    for (size_t i = 0; i < SS_COUNT(arithmetics); i++) {
        digests[i] = digest_of(arithmetics[i]);
        for (size_t earlier = 0; earlier < i; earlier++)
            ck_assert_msg(digests[earlier] != digests[i], "'%s' equals '%s'", arithmetics[earlier],
                          arithmetics[i]);
    }
}

SS_TEST(a_load_without_a_file_starts_the_optimizer_afresh)
{
    ck_assert_uint_eq(digest_of("program=[step, load_model, load_optimizer, step]"),
                      digest_of("program=[make_optimizer, step, make_optimizer, step]"));
}

SS_TEST(a_stale_optimizer_leaves_the_weights_as_they_began)
{
    ck_assert_uint_eq(digest_of("program=[make_optimizer, wrap, step, step]"),
                      digest_of("program=[eval]"));
}

#define TENSOR "parallel.tensor={size: 2, plan: {'*.o_proj': rowwise}, output: local}\n"

SS_TEST(a_tensor_group_whose_ranks_step_differently_is_not_judged)
{
    digest_of(TENSOR "program=[step: {skip: {modules: '*norm*', ranks: 2-3}}]");
    const ss_result *result =
        small_job(TENSOR "program=[step: {skip: {modules: '*norm*', ranks: 1-2}}]");
    const ss_payload_result *payload =
        run_on(&ss_sim_backend, result, SS_DEFAULT_PAYLOAD_LIMIT)->payload;
    ck_assert_int_eq(payload->verification, SS_UNVERIFIED);
    ck_assert(payload->has_unchecked_gradients);
}

/* Neither the executor nor its reference has a part in this sum. */
SS_TEST(one_sgd_step_gives_the_digest_worked_out_by_hand)
{
    enum { RANKS = 4 };
    const ss_result *result = small_job("train.optimizer=sgd\nprogram=[step]");
    uint64_t digest = 0;
    SS_EACH (tensor, result->model->parameters) {
        uint64_t key = ss_key_with(ss_hash_string(tensor->name), 0);
        uint64_t sum = 0;
        for (uint64_t i = 0; i < tensor->numel; i++) {
            float weight = ss_random_value(key, i);
            float gradient = 0;
            for (uint32_t rank = 0; rank < RANKS; rank++)
                gradient +=
                    weight - ss_random_value(ss_target_key(ss_key_with(key, 0), rank, 0), i);
            weight -= SS_LEARNING_RATE * (gradient / RANKS);
            sum += ss_checksum_term(weight, ss_key_with(key, UINT64_MAX), i);
        }
        digest += ss_key_with(sum, key);
    }
    ck_assert_uint_eq(verified_payload(result, SS_DEFAULT_PAYLOAD_LIMIT)->digest, digest);
}

SS_TEST(bytes_moved_are_those_of_a_ring)
{
    /* The root has 750 parameters and a layer 810, each padded to a multiple of four. A step
     * gathers the root once and each layer twice, and scatters each once. */
    const ss_payload_result *payload =
        verified_payload(small_job("program=[step]"), SS_DEFAULT_PAYLOAD_LIMIT);
    ck_assert_uint_eq(payload->stride, 1);
    ck_assert_uint_eq(payload->bytes_moved, (2 * 752 + 6 * 812) * sizeof(float) * (4 - 1));
}

static const char *const apis[] = {"", "parallel.use_orig_params=true", FSDP2, DDP};

SS_TEST_LOOP(a_lower_limit_samples_the_payload_more_thinly, SS_COUNT(apis))
{
    const ss_result *result = small_job(apis[row]);
    const ss_payload_result *wider = verified_payload(result, SS_DEFAULT_PAYLOAD_LIMIT);
    for (uint64_t limit = 64 * SS_KIB; limit >= 4 * SS_KIB; limit /= 4) {
        const ss_payload_result *payload = verified_payload(result, limit);
        ck_assert_uint_gt(payload->stride, wider->stride);
        ck_assert_uint_lt(payload->bytes_moved, wider->bytes_moved);
        ck_assert_uint_ne(payload->digest, wider->digest);
        wider = payload;
    }
}

/* Most shards then hold no element at all. */
SS_TEST_LOOP(one_element_of_each_weight_is_still_a_payload, SS_COUNT(apis))
{
    const ss_payload_result *payload = verified_payload(small_job(apis[row]), 1);
    ck_assert_uint_gt(payload->stride, 370);
    ck_assert_uint_eq(payload->digest, verified_payload(small_job(NULL), 2)->digest);
}

SS_TEST_LOOP(every_rank_together_has_the_memory_that_their_classes_predict, SS_COUNT(apis))
{
    const ss_result *result = small_job(apis[row]);
    const ss_outcome *ran = run_on(&ss_sim_backend, result, 4 * SS_KIB);
    ck_assert_uint_eq(ran->peak_allocated, result->predicted->peak_allocated);
    ck_assert_uint_eq(ran->peak_reserved, result->predicted->peak_reserved);
    ck_assert_uint_eq(ran->calls, result->predicted->calls);
}
