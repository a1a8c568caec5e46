# Source: the pull request below: with the embedding in a unit of its own and the tied head left to
# the root, FSDP2 raises from torch 2.13. The cause is confirmed.
# Assumed: the model and the cluster. On older releases the tie is cut silently.
title: Tied weights fall into two units
source: https://github.com/huggingface/accelerate/pull/4171
torch: 2.13.0
model:
  config: models/llama-3.2-1b.json
  dtype: bf16
cluster: {gpu: H100, gpus_per_node: 2}
parallel:
  api: fsdp2
  wrap: {classes: [LlamaDecoderLayer], names: [model.embed_tokens]}
train: {batch: 1, seq_len: 1024}
program: [step]
expect: {kind: invalid_config, action: 1}
