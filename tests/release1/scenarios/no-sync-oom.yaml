# Source: the pull request below: with the reduction put off until the last micro-batch, a step of
# 36 GB overflowed 64 GB. Each rank keeps whole fp32 gradients. The cause is confirmed.
# Assumed: the model, the release and all sizes.
title: Accumulating under no_sync keeps unsharded gradients
source: https://github.com/verl-project/verl/pull/7458
torch: 2.7.1
model:
  config: models/llama-3-8b.json
  init: meta
cluster: {gpu: H100, gpus_per_node: 8, gpu_memory: 64GB}
parallel:
  api: fsdp2
  wrap: {classes: [LlamaDecoderLayer]}
  mixed_precision: {param: bf16, reduce: fp32}
train: {batch: 2, seq_len: 4096, accumulate: 2, no_sync: true, activation_checkpointing: true}
program: [step, step]
expect: {kind: out_of_memory}
