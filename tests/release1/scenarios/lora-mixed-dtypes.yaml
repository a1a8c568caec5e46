# Source: the issue below: fp32 adapters on a bf16 base, on two A100s. The cause is inferred.
# Assumed: the model, the adapters' rank and targets, and the release.
title: fp32 adapters on a bf16 base mix two dtypes in one FSDP1 unit
source: https://github.com/eric-mitchell/direct-preference-optimization/issues/90
torch: 2.7.1
model:
  config: models/llama-3.2-1b.json
  dtype: bf16
  lora: {r: 8, targets: [q_proj, v_proj], dtype: fp32}
cluster: {gpu: A100-80GB, gpus_per_node: 2}
parallel:
  api: fsdp1
  wrap: {classes: [LlamaDecoderLayer]}
  use_orig_params: true
train: {batch: 1, seq_len: 1024}
program: [step]
expect: {kind: invalid_config, action: 0}
