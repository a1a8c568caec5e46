#include "tests/unit/exec/small_job.h"

const ss_result *small_job(const char *settings)
{
    return examine(
        "model:\n"
        "  config: {model_type: llama, vocab_size: 37, hidden_size: 10,\n"
        "           intermediate_size: 13, num_attention_heads: 1, num_hidden_layers: 2}\n"
        "cluster: {gpu: H100, gpus_per_node: 4}\n"
        "parallel: {wrap: {classes: [LlamaDecoderLayer]}}\n",
        settings);
}

ss_status try_run_on(const ss_backend_ops *backend, const ss_result *result, uint64_t payload_limit,
                     ss_outcome **ran_out, ss_error *err)
{
    ss_run_options options = {.peers = ss_peers_alone(), .predicted = result->predicted};
    ss_payload_options payload = {.limit = payload_limit, .verifies = true};
    return ss_run_with_payload(ss_test_arena(), result->plan, backend, &options, &payload, ran_out,
                               err);
}

const ss_outcome *run_on(const ss_backend_ops *backend, const ss_result *result,
                         uint64_t payload_limit)
{
    ss_outcome *ran = NULL;
    ss_error err;
    SS_ASSERT_OK(try_run_on(backend, result, payload_limit, &ran, &err), err);
    return ran;
}

const ss_payload_result *verified_payload(const ss_result *result, uint64_t payload_limit)
{
    const ss_payload_result *payload = run_on(&ss_sim_backend, result, payload_limit)->payload;
    ck_assert_msg(payload->verification == SS_VERIFIED, "%s",
                  payload->problem ? payload->problem : "the payload was not checked");
    return payload;
}

uint64_t digest_of(const char *settings)
{
    return verified_payload(small_job(settings), SS_DEFAULT_PAYLOAD_LIMIT)->digest;
}
