# Source: the issue below: rank 0 needed over 30 minutes to read the weights, and the others gave up
# after 1,800 s, since the longer timeout was set too late. The cause is confirmed.
# Assumed: a small model with a wait of 35 minutes in place of Qwen3-235B, and a one-element
# all-reduce as the first call, as in a like report.
title: One rank's work outlasts the timeout
source: https://github.com/axolotl-ai-cloud/axolotl/issues/3443
torch: 2.7.1
model:
  config: models/llama-3.2-1b.json
  dtype: bf16
  init: local_rank0
cluster: {gpu: A100-80GB, gpus_per_node: 4, timeout: 1800}
parallel:
  api: fsdp2
  wrap: {classes: [LlamaDecoderLayer]}
train: {batch: 1, seq_len: 1024}
program:
  - wait: {seconds: 2100, ranks: 0}
  - all_reduce: {numel: 1}
  - wrap
  - step
expect:
  kind: timeout
  seq: 1
  calls: [{op: all_reduce, numel_in: 1}]
