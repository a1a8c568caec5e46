# Source: the issue below: each rank cuts its own tokens into micro-batches, say five on one and
# one on another, and the step hangs. The cause is confirmed.
# Assumed: the model, the release and the cluster.
title: Ranks run different numbers of micro-batches in one step
source: https://github.com/verl-project/verl/issues/6176
torch: 2.7.1
model:
  config: models/llama-3.2-1b.json
cluster: {gpu: H100, gpus_per_node: 2}
parallel:
  api: fsdp1
  wrap: {classes: [LlamaDecoderLayer]}
  mixed_precision: {param: bf16, reduce: fp32}
train: {batch: 1, seq_len: 2048}
program:
  - step: {ranks: 0, accumulate: 5}
  - step: {ranks: 1, accumulate: 1}
expect: {kind: hang, ranks: [0], missing: [1]}
